#include "client/cli/base/json.h"

#include <iostream>

#include "client/cli/base/text.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"
#include "google/protobuf/util/json_util.h"

namespace minrisk::cli {
namespace {

absl::StatusOr<std::string> SerializeToJson(const google::protobuf::Message& message, bool indent) {
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = indent;
  options.preserve_proto_field_names = true;
  std::string json;
  const auto printed = google::protobuf::util::MessageToJsonString(message, &json, options);
  if (!printed.ok()) return absl::InternalError(printed.ToString());
  return json;
}

}  // namespace

absl::Status ParseJson(const std::string& json, const std::string& source,
                       google::protobuf::Message& message) {
  const auto parsed = google::protobuf::util::JsonStringToMessage(json, &message);
  if (parsed.ok()) return absl::OkStatus();
  return InvalidArgumentError(source, ": not the JSON of a ", message.GetDescriptor()->name(), ": ",
                              std::string(parsed.message()));
}

absl::Status ReadJson(const std::string& path, google::protobuf::Message& message) {
  constexpr int kMaxBytes = 4 << 20;
  ASSIGN_OR_RETURN(const auto input, OpenInput(path));
  std::string json(kMaxBytes, '\0');
  json.resize(input->read(json.data(), kMaxBytes).gcount());
  if (!input->eof()) return InvalidArgumentError(path, ": the file is over the limit of 4 MiB.");
  return ParseJson(json, path, message);
}

std::string FormatJson(const google::protobuf::Message& message) {
  return SerializeToJson(message, /*indent=*/false).value_or("");
}

absl::Status PrintJson(const google::protobuf::Message& message) {
  ASSIGN_OR_RETURN(const std::string json, SerializeToJson(message, /*indent=*/true));
  std::cout << json;
  return absl::OkStatus();
}

absl::Status JsonPagePrinter::PrintPage(const google::protobuf::Message& page) {
  ASSIGN_OR_RETURN(const std::string json, SerializeToJson(page, /*indent=*/true));
  const size_t list_start = json.find('[');
  if (list_start == std::string::npos) return absl::OkStatus();
  const size_t elements_end = json.rfind('\n', json.rfind(']'));
  const size_t start = suffix_.empty() ? 0 : list_start + 1;
  std::cout << (suffix_.empty() ? "" : ",") << json.substr(start, elements_end - start);
  suffix_ = json.substr(elements_end);
  return absl::OkStatus();
}

void JsonPagePrinter::FinishOutput() const { std::cout << (suffix_.empty() ? "{}\n" : suffix_); }

}  // namespace minrisk::cli
