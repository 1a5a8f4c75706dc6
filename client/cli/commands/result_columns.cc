#include "client/cli/commands/result_columns.h"

#include <ranges>

#include "client/cli/base/text.h"

namespace minrisk::cli {
namespace {

void WriteNumbers(const google::protobuf::RepeatedPtrField<v1::Column>& columns, int row,
                  TableWriter& out) {
  for (const v1::Column& column : columns) out.AddNumber(column.numbers().values(row));
}

std::string FormatFlagNames(uint32_t flags) {
  std::string names;
  for (uint32_t bit = 1; flags != 0; flags &= ~bit, bit <<= 1U) {
    if ((flags & bit) == 0) continue;
    const auto* flag = v1::Flag_descriptor()->FindValueByNumber(static_cast<int>(bit));
    absl::StrAppend(&names, names.empty() ? "" : " ",
                    flag == nullptr ? absl::StrCat(bit) : FormatEnumName(*flag));
  }
  return names;
}

// Returns "code: text", omitting whichever is empty, or the feature name if both are.
std::string FormatReason(const v1::Reason& reason) {
  if (reason.code().empty()) return reason.text().empty() ? reason.feature() : reason.text();
  return reason.text().empty() ? reason.code() : absl::StrCat(reason.code(), ": ", reason.text());
}

template <typename Range>
std::vector<std::string> MakeLabels(const Range& names) {
  return {names.begin(), names.end()};
}

// Returns the columns common to all scoring commands.
template <typename Response>
ResultColumns<Response> MakeCommonColumns() {
  ResultColumns<Response> columns;
  columns.AddGroup("model_version", [](const auto& response, int, auto& out) {
    out.AddInteger(response.model_version());
  });
  columns.AddGroup("flags", [](const auto& response, int row, auto& out) {
    uint32_t flags = 0;
    if constexpr (requires { response.flags(); }) {
      flags = response.flags(row);
    } else {
      for (const uint32_t flag : response.explanations(row).flags()) flags |= flag;
    }
    out.AddText(FormatFlagNames(flags));
  });
  return columns;
}

// Returns the columns common to predict and decide.
template <typename Response>
ResultColumns<Response> MakePosteriorColumns(const ScoringArguments& arguments,
                                             const v1::Model& model) {
  auto columns = MakeCommonColumns<Response>();
  columns.AddGroup("posterior", MakeLabels(model.classes()),
                   [](const auto& response, int row, auto& out) {
                     WriteNumbers(response.posterior(), row, out);
                   });
  if (arguments.score) {
    columns.AddGroup("score", [](const auto& response, int row, auto& out) {
      out.AddNumber(response.scores(row));
    });
  }
  if (arguments.novelty) {
    columns.AddGroup("novelty", [](const auto& response, int row, auto& out) {
      out.AddNumber(response.novelties(row));
    });
  }
  return columns;
}

}  // namespace

ResultColumns<v1::PredictBatchResponse> MakePredictionColumns(const ScoringArguments& arguments,
                                                              const v1::Model& model) {
  return MakePosteriorColumns<v1::PredictBatchResponse>(arguments, model);
}

ResultColumns<v1::DecideBatchResponse> MakeDecisionColumns(const ScoringArguments& arguments,
                                                           const v1::Model& model,
                                                           const Policy& policy, bool is_logged) {
  auto columns = MakePosteriorColumns<v1::DecideBatchResponse>(arguments, model);
  columns.AddGroup("action", [](const auto& response, int row, auto& out) {
    out.AddText(GetTextCell(response.actions(), row));
  });
  columns.AddGroup(
      "risks", MakeLabels(policy.actions()),
      [](const auto& response, int row, auto& out) { WriteNumbers(response.risks(), row, out); });
  columns.AddGroup("advice", arguments.unfetched, [](const auto& response, int row, auto& out) {
    for (const v1::BatchAdvice& advice : response.advice()) {
      out.AddNumber(advice.values(row)).AddText(advice.buy(row) ? "true" : "false");
    }
  });
  columns.AddGroup("policy_revision", [](const auto& response, int, auto& out) {
    out.AddInteger(response.policy_revision());
  });
  if (arguments.reasons) {
    std::vector<std::string> ranks;
    while (ranks.size() < kMaxReasons) ranks.push_back(absl::StrCat(ranks.size() + 1));
    columns.AddGroup("reasons", ranks, [](const auto& response, int row, auto& out) {
      const auto& reasons = response.reasons(row).reasons();
      for (int i = 0; std::cmp_less(i, kMaxReasons); ++i) {
        out.AddText(i < reasons.size() ? FormatReason(reasons[i]) : "");
      }
    });
  }
  if (is_logged) {
    // Logging may have been disabled since the header was written.
    columns.AddGroup("decision_id", [](const auto& response, int row, auto& out) {
      out.AddText(response.decision_ids().empty() ? "" : response.decision_ids(row));
    });
  }
  return columns;
}

ResultColumns<v1::ExplainBatchResponse> MakeExplanationColumns(
    const v1::Model& model, const std::vector<std::string>& components) {
  auto columns = MakeCommonColumns<v1::ExplainBatchResponse>();
  columns.AddGroup("responsibilities", components, [](const auto& response, int row, auto& out) {
    for (const v1::Responsibilities& mixture : response.explanations(row).responsibilities()) {
      for (const double fraction : mixture.shares()) out.AddNumber(fraction);
    }
  });
  if (!HasLabel(model)) return columns;
  columns.AddGroup("contrast", [](const auto& response, int row, auto& out) {
    const v1::Contrast& contrast = response.explanations(row).contrast();
    out.AddText(contrast.class_name()).AddText(contrast.versus());
  });
  columns.AddGroup("log_odds", [](const auto& response, int row, auto& out) {
    out.AddNumber(response.explanations(row).log_odds())
        .AddNumber(response.explanations(row).base());
  });
  const auto features = MakeLabels(model.features() | std::views::transform(&v1::Feature::name));
  columns.AddGroup("contributions", features, [](const auto& response, int row, auto& out) {
    for (const double value : response.explanations(row).contributions()) out.AddNumber(value);
  });
  return columns;
}

ResultColumns<v1::GetDensityBatchResponse> MakeDensityColumns(const v1::Model& model) {
  auto columns = MakeCommonColumns<v1::GetDensityBatchResponse>();
  const auto write_densities = [](const auto& response, int row, auto& out) {
    WriteNumbers(response.log_densities(), row, out);
  };
  if (HasLabel(model)) {
    columns.AddGroup("log_densities", MakeLabels(model.classes()), write_densities);
    columns.AddGroup("log_evidence", [](const auto& response, int row, auto& out) {
      out.AddNumber(response.log_evidence(row));
    });
  } else {
    columns.AddGroup("log_density", write_densities);
    columns.AddGroup("cluster", [](const auto& response, int row, auto& out) {
      out.AddText(response.clusters().empty() ? "" : absl::StrCat(response.clusters(row)));
    });
  }
  columns.AddGroup("novelty", [](const auto& response, int row, auto& out) {
    response.novelties().empty() ? out.AddText("") : out.AddNumber(response.novelties(row));
  });
  return columns;
}

}  // namespace minrisk::cli
