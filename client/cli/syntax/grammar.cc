#include "client/cli/syntax/grammar.h"

#include <limits>

namespace minrisk::cli {

CLI::App* AddPositionalArgument(CLI::App* command, const char* name, std::string& value,
                                const char* help) {
  command->add_option(name, value, help)->required();
  return command;
}

CLI::App* AddJsonFlag(CLI::App* command, bool& json) {
  command->add_flag("--json", json, "Print JSON");
  return command;
}

void AddRepeatableOption(CLI::App* command, const char* name, std::vector<std::string>& values,
                         const char* type, const char* help) {
  command->add_option(name, values, help)->type_name(type)->allow_extra_args(false);
}

void AddFormatOptions(CLI::App* command, InputFile& file) {
  constexpr const char* kGroup = "How to read the file";
  const auto set_mark = [&file](const std::string& mark) {
    file.decimal_mark = mark == "comma" ? DecimalMark::kComma : DecimalMark::kPoint;
  };
  command
      ->add_option_function<std::string>("--decimal", set_mark,
                                         "The decimal mark, if the file is ambiguous")
      ->check(CLI::IsMember({"point", "comma"}))
      ->group(kGroup);
  FileFormat& format = file.format;
  command
      ->add_option("--encoding", format.encoding, "If not UTF-8: utf-16, windows-1252 or another")
      ->type_name("NAME")
      ->group(kGroup);
  command->add_option("--columns", format.columns, "Names for the columns of a file with no header")
      ->type_name("A,B,C")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->group(kGroup);
  command->add_option("--header-line", format.header_line, "The line that holds the header")
      ->type_name("N")
      ->check(CLI::Range(1, std::numeric_limits<int>::max()).description(""))
      ->group(kGroup);
  command
      ->add_flag("--no-header", format.no_header, "Call the columns column_1, column_2 and so on")
      ->excludes("--header-line")
      ->group(kGroup);
  command->add_flag("--no-quotes", format.no_quotes, "Read quotes as literal characters")
      ->group(kGroup);
}

void AddFileArgument(CLI::App* command, InputFile& file) {
  command->add_option("FILE", file.path, "A table as text, such as CSV, or - for standard input")
      ->required();
  AddFormatOptions(command, file);
}

CLI::Option* AddPolicyOption(CLI::App* command, std::string& policy) {
  return command->add_option("--policy", policy, "A stored policy, a JSON file, or zero_one")
      ->type_name("NAME|FILE.json");
}

void AddPriorOptions(CLI::App* command, PriorArguments& priors) {
  AddRepeatableOption(command, "--prior", priors.assignments, "CLASS=P",
                      "A prior that overrides the model's; specify one per class");
  command->add_flag("--equal-priors", priors.equal, "Use uniform priors")->excludes("--prior");
}

std::array<CLI::Option*, 2> AddPeriodOptions(CLI::App* command, PeriodArguments& period) {
  return {command->add_option("--since", period.since, "From this date (UTC) or time on")
              ->type_name("TIME"),
          command->add_option("--until", period.until, "Before this time")->type_name("TIME")};
}

}  // namespace minrisk::cli
