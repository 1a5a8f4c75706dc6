#include <algorithm>
#include <array>
#include <cstdint>
#include <iostream>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "client/cli/base/json.h"
#include "client/cli/base/text.h"
#include "client/cli/commands/commands.h"
#include "client/cli/commands/score_file.h"
#include "client/cli/output/table_writer.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"
#include "google/protobuf/util/time_util.h"

namespace minrisk::cli {
namespace {

constexpr int kDecisionsPerPage = 1000;

struct DurationUnit {
  absl::string_view suffix;
  absl::string_view name;
  int64_t seconds;
};
constexpr std::array kDurationUnits = {DurationUnit{"d", "day", 86400},
                                       DurationUnit{"h", "hour", 3600},
                                       DurationUnit{"s", "second", 1}};

absl::StatusOr<int64_t> ParseRetention(absl::string_view text) {
  for (const DurationUnit& unit : kDurationUnits) {
    absl::string_view digits = text;
    int32_t count = 0;
    if (absl::ConsumeSuffix(&digits, unit.suffix) && absl::SimpleAtoi(digits, &count)) {
      return count * unit.seconds;
    }
  }
  return InvalidArgumentError("--retention is ", QuoteText(text),
                              ". Specify whole days, hours or seconds, such as 400d, 12h or 90s.");
}

std::string FormatLogging(const std::string& model, const v1::Logging& logging) {
  if (!logging.has_retention()) return absl::StrCat(model, " is not logged.");
  const int64_t seconds = logging.retention().seconds();
  const DurationUnit* unit = kDurationUnits.data();
  while (seconds % unit->seconds != 0) ++unit;
  return absl::StrCat(model, logging.enabled() ? " is logged." : " is no longer logged.",
                      " Decisions are kept for ", FormatCount(seconds / unit->seconds, unit->name),
                      ".");
}

absl::Status ParseTimeFlag(absl::string_view flag, const std::string& text,
                           google::protobuf::Timestamp* time) {
  using google::protobuf::util::TimeUtil;
  if (TimeUtil::FromString(text, time) || TimeUtil::FromString(text + "T00:00:00Z", time)) {
    return absl::OkStatus();
  }
  return InvalidArgumentError(
      flag, " is ", QuoteText(text),
      ". Specify a date or a time, such as 2030-01-31 or 2030-01-31T09:30:00Z.");
}

// Reports the outcomes in `chunk`, whose columns are decision ids and classes. Returns the number
// stored. The file may be the CLI's own output, in which "+" is escaped as "'+".
absl::StatusOr<int> ReportOutcomeChunk(const Client& client, const std::string& model,
                                       const v1::Model& live, const v1::Table& chunk,
                                       bool withdraw) {
  const v1::Texts& ids = chunk.columns(0).texts();
  v1::ReportOutcomesRequest request;
  request.set_model(model);
  request.set_row_offset(chunk.row_offset());
  int reported_count = 0;
  for (int row = 0; row < ids.codes_size(); ++row) {
    // A skipped row remains as an empty entry, so row numbers in errors match the file.
    v1::ReportedOutcome& outcome = *request.add_outcomes();
    const absl::string_view class_name = GetTextCell(chunk.columns(1).texts(), row);
    if (class_name.empty() && !withdraw) continue;
    outcome.set_decision_id(UnescapeCsvFormula(GetTextCell(ids, row)));
    const bool is_class = std::ranges::contains(live.classes(), std::string(class_name));
    outcome.set_class_name(is_class ? std::string(class_name) : UnescapeCsvFormula(class_name));
    ++reported_count;
  }
  RETURN_IF_ERROR(client.ReportOutcomes(request));
  return reported_count;
}

}  // namespace

absl::StatusOr<v1::LoggedRows> ParsePeriod(const PeriodArguments& period) {
  v1::LoggedRows rows;
  if (!period.since.empty()) {
    RETURN_IF_ERROR(ParseTimeFlag("--since", period.since, rows.mutable_start_time()));
  }
  if (!period.until.empty()) {
    RETURN_IF_ERROR(ParseTimeFlag("--until", period.until, rows.mutable_end_time()));
  }
  return rows;
}

absl::Status SetLogging(const Client& client, const std::string& model, bool enabled,
                        const std::string& retention, bool force) {
  v1::SetLoggingRequest request;
  request.set_model(model);
  request.set_enabled(enabled);
  request.set_force(force);
  if (!retention.empty()) {
    ASSIGN_OR_RETURN(const int64_t seconds, ParseRetention(retention));
    request.mutable_retention()->set_seconds(seconds);
  }
  ASSIGN_OR_RETURN(const v1::Logging logging, client.SetLogging(request));
  PrintDiagnostic(FormatLogging(model, logging));
  return absl::OkStatus();
}

absl::Status ShowLogging(const Client& client, const std::string& model) {
  ASSIGN_OR_RETURN(const v1::Logging logging, client.GetLogging(model));
  std::cout << FormatLogging(model, logging) << '\n';
  return absl::OkStatus();
}

absl::Status ListDecisions(const Client& client, const std::string& model,
                           const PeriodArguments& period, bool json) {
  ASSIGN_OR_RETURN(const v1::LoggedRows rows, ParsePeriod(period));
  v1::ListDecisionsRequest request;
  request.set_model(model);
  *request.mutable_start_time() = rows.start_time();
  if (rows.has_end_time()) *request.mutable_end_time() = rows.end_time();
  request.set_page_size(kDecisionsPerPage);
  TableWriter table({"decision_id", "time", "caller", "action", "model_version", "policy",
                     "policy_revision", "outcome", "unmonitored"});
  JsonPagePrinter json_printer;
  do {
    ASSIGN_OR_RETURN(v1::ListDecisionsResponse page, client.ListDecisions(request));
    request.set_page_token(std::exchange(*page.mutable_next_page_token(), ""));
    if (json) {
      RETURN_IF_ERROR(json_printer.PrintPage(page));
      RETURN_IF_ERROR(FlushOutput(std::cout));
      continue;
    }
    for (const v1::LoggedDecision& decision : page.decisions()) {
      const v1::DecideResponse& response = decision.response();
      const std::string& policy = decision.request().policy();
      table.AddText(decision.decision_id())
          .AddText(FormatTime(decision.decide_time()))
          .AddText(decision.caller());
      table.AddText(response.action()).AddInteger(response.model_version());
      table.AddText(policy.substr(0, policy.find('@'))).AddInteger(response.policy_revision());
      table.AddText(decision.outcome())
          .AddText(decision.request().unmonitored() ? "true" : "false");
    }
    RETURN_IF_ERROR(table.FlushBuffer());
  } while (!request.page_token().empty());
  if (json) json_printer.FinishOutput();
  return absl::OkStatus();
}

absl::Status ShowDecision(const Client& client, const std::string& model, const std::string& id) {
  ASSIGN_OR_RETURN(const v1::LoggedDecision decision, client.GetDecision(model, id));
  return PrintJson(decision);
}

absl::Status ReplayDecision(const Client& client, const std::string& model, const std::string& id) {
  ASSIGN_OR_RETURN(const v1::ReplayDecisionResponse replay, client.ReplayDecision(model, id));
  if (!replay.same()) {
    RETURN_IF_ERROR(PrintJson(replay));
    return absl::DataLossError("the replayed response differs from the logged one. Compare them.");
  }
  std::cout << EscapeForTerminal(
                   absl::StrCat("The response is the same: ", replay.replayed().action(),
                                ", by version ", replay.replayed().model_version(), "."))
            << '\n';
  return absl::OkStatus();
}

absl::Status EraseDecision(const Client& client, const std::string& model, const std::string& id) {
  RETURN_IF_ERROR(client.EraseDecision(model, id));
  PrintDiagnostic(absl::StrCat("Erased decision ", id, "."));
  return absl::OkStatus();
}

absl::Status ReportOutcomes(const Client& client, const std::string& model, const InputFile& file,
                            const std::string& label, bool withdraw) {
  std::vector<ColumnPlan> plans = {{.name = "decision_id"}, {.name = label}};
  ASSIGN_OR_RETURN(const v1::Version live, client.GetVersion(model));
  if (label.empty()) {
    const std::string& training_label = live.outline().training().options().label();
    plans.back().name = training_label.empty() ? "outcome" : training_label;
  }
  auto opened = OpenColumns(file, plans, 0);
  RETURN_IF_ERROR(AppendMessage(opened.status(),
                                "\nThe file needs the column decision_id, and one of "
                                "true classes, which --label can name."));
  TableReader reader(*std::move(opened), plans, std::nullopt);
  int64_t stored_count = 0;
  const auto report_all = [&]() -> absl::Status {
    while (true) {
      ASSIGN_OR_RETURN(const std::optional<v1::Table> chunk, reader.ReadChunk());
      if (!chunk) return absl::OkStatus();
      const absl::StatusOr<int> rows =
          ReportOutcomeChunk(client, model, live.outline(), *chunk, withdraw);
      if (!rows.ok()) return reader.AddLineLocations(rows.status());
      stored_count += *rows;
    }
  };
  const absl::Status status = report_all();
  if (status.ok())
    PrintDiagnostic(absl::StrCat("Stored ", FormatCount(stored_count, "outcome"), "."));
  return AppendMessage(
      status, absl::StrCat("\nStopped after storing ", FormatCount(stored_count, "outcome"),
                           ". The whole file can be sent again."));
}

}  // namespace minrisk::cli
