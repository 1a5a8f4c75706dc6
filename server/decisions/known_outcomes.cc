#include "server/decisions/known_outcomes.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "core/base/errors.h"
#include "core/frame/frame_builder.h"
#include "core/wire/frames.h"
#include "minrisk/v1/inference.pb.h"
#include "server/base/errors.h"
#include "server/base/limits.h"
#include "server/base/resources.h"
#include "server/decisions/requests.h"
#include "server/decisions/stored_decisions.h"
#include "server/store/decision_records.h"

namespace minrisk::server {
namespace {

constexpr int64_t kPageRows = 1000;
// An evaluation's memory budget, as a multiple of its table size.
constexpr int64_t kTableMemoryFactor = 8;

// Counts decisions by action, and collects those with outcomes into columns.
class OutcomeCollector {
 public:
  OutcomeCollector(std::string label, std::set<std::string> fields) : label_(std::move(label)) {
    fields.insert(label_);
    column_names_.assign_range(fields);
  }

  int64_t row_count() const { return static_cast<int64_t>(builder_.row_count()); }
  int64_t bytes() const { return static_cast<int64_t>(builder_.EstimateBytes()); }

  void AddPage(std::vector<v1::LoggedDecision> page) {
    for (v1::LoggedDecision& decision : page) {
      if (decision.request().unmonitored()) continue;
      ActionCounts& counts = by_action_[decision.response().action()];
      ++counts.logged;
      if (decision.outcome().empty()) continue;
      ++counts.with_outcome;
      versions_.insert(decision.response().model_version());
      google::protobuf::Struct& row = *decision.mutable_request()->mutable_row();
      (*row.mutable_fields())[label_].set_string_value(decision.outcome());
      builder_.AppendSparseRows(MakeFrame(row), column_names_);
      for (const std::string& name : column_names_) {
        if (row.fields().contains(name)) ++request_counts_[name];
      }
    }
  }

  KnownOutcomes BuildOutcomes() && {
    std::vector<std::string> warnings = BuildWarnings();
    return {.table = std::move(builder_).BuildFrame(),
            .warnings = std::move(warnings),
            .versions = std::move(versions_)};
  }

 private:
  struct ActionCounts {
    int64_t logged = 0;
    int64_t with_outcome = 0;
  };

  std::vector<std::string> BuildWarnings() const {
    std::vector<std::string> warnings;
    bool all_have_outcomes = true;
    for (const auto& [action, counts] : by_action_) {
      warnings.push_back(absl::StrCat("Action ", QuoteText(action), ": ", counts.logged,
                                      " logged, ", counts.with_outcome, " with an outcome."));
      all_have_outcomes &= counts.with_outcome == counts.logged;
    }
    if (!all_have_outcomes) {
      warnings.emplace_back(
          "These metrics are biased: they cover only the decisions that have an outcome, and a "
          "declined loan never has one. They say nothing of the applicants who were declined.");
    }
    for (const auto& [name, request_count] : request_counts_) {
      if (request_count == row_count()) continue;
      warnings.push_back(
          absl::StrCat("Requests without ", QuoteText(name),
                       ", in which it counts as missing: ", row_count() - request_count, "."));
    }
    return warnings;
  }

  std::string label_;
  std::map<std::string, int64_t> request_counts_;  // Per column, among the collected rows.
  std::map<std::string, ActionCounts> by_action_;
  std::set<int64_t> versions_;
  std::vector<std::string> column_names_;
  FrameBuilder builder_;
};

}  // namespace

absl::StatusOr<KnownOutcomes> ReadKnownOutcomes(Database& database, const std::string& model,
                                                const v1::LoggedRows& period,
                                                const std::string& label,
                                                const std::set<std::string>& fields,
                                                const Progress& progress) {
  const int64_t max_bytes = (GetMemoryLimitBytes() - GetResidentBytes()) / kTableMemoryFactor;
  OutcomeCollector collector(label, fields);
  std::optional cursor = MakePeriodCursor(period);
  cursor->end = std::min(cursor->end, absl::Now());  // Excludes decisions logged during the scan.
  while (cursor) {
    RETURN_IF_ERROR(progress.ReportFraction(0));
    RETURN_IF_ERROR(database.RunReadTransaction([&](Transaction& transaction) {
      collector.AddPage(ReadDecisionPage(DecisionRecords(transaction, model), cursor, kPageRows));
    }));
    if (collector.bytes() > max_bytes) {
      return ResourceExhaustedError("the server's free memory holds only ", collector.row_count(),
                                    " of the decisions with outcomes. Specify a shorter period.");
    }
  }
  if (collector.row_count() == 0) {
    return FailedPreconditionError(
        "no logged decision of ", QuoteText(model),
        " in that period has an outcome. Report some, or specify another period.");
  }
  return std::move(collector).BuildOutcomes();
}

}  // namespace minrisk::server
