#include "client/cli/output/points_card.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "client/cli/base/versions.h"
#include "client/cli/output/rounding.h"
#include "core/base/errors.h"
#include "core/base/spans.h"

namespace minrisk::cli {
namespace {

using RepeatedDoubles = google::protobuf::RepeatedField<double>;

// Converts `entries` from log-odds against class 0 to `factor` times the log-odds of class
// `good_index` against each other class.
void ChangeReferenceClass(RepeatedDoubles& entries, int class_count, int good_index,
                          double factor) {
  std::vector<double> scores(class_count);
  for (auto entry = entries.begin(); entry != entries.end();) {
    std::copy_n(entry, class_count - 1, scores.begin() + 1);
    for (int c = 0; c < class_count; ++c) {
      if (c != good_index) *entry++ = factor * (scores[good_index] - scores[c]) + 0.0;  // Never -0.
    }
  }
}

PointsCard ConvertToPoints(v1::Model model) {
  const int class_count = model.classes_size();
  const int good_index =
      std::ranges::find(model.classes(), model.good_class()) - model.classes().begin();
  const v1::Points& scale = model.points();
  const double per_log_odds = scale.points_to_double() / std::numbers::ln2;
  const v1::Calibration& calibration = model.calibration();
  const double factor = per_log_odds * (model.has_calibration() ? calibration.slope() : 1);
  const auto offset = [&](int c) { return model.has_calibration() ? calibration.offsets(c) : 0; };

  v1::Scorecard& card = *model.mutable_scorecard();
  ChangeReferenceClass(*card.mutable_intercept(), class_count, good_index, factor);
  for (auto& table : *card.mutable_tables()) {
    ChangeReferenceClass(*table.mutable_log_odds(), class_count, good_index, factor);
  }
  for (auto& pair : *card.mutable_pairs())
    ChangeReferenceClass(*pair.mutable_log_odds(), class_count, good_index, factor);

  std::vector<std::string> versus;
  auto base = card.mutable_intercept()->begin();
  for (int c = 0; c < class_count; ++c) {
    if (c == good_index) continue;
    versus.push_back(model.classes(c));
    *base++ += scale.base_points() +
               per_log_odds * (offset(good_index) - offset(c) - std::log(scale.base_odds()));
  }
  return {.model = std::move(model), .versus = std::move(versus)};
}

bool IsRescaled(const v1::NumberFeature& number) {
  return number.center() != 0 || (number.has_scale() && number.scale() != 1) ||
         !number.knots().empty();
}

}  // namespace

std::vector<std::string> PointsCard::MakeColumnNames() const {
  if (versus.size() == 1) return {"points"};
  std::vector<std::string> headings;
  headings.reserve(versus.size());
  for (const std::string& name : versus) headings.push_back("points_vs_" + name);
  return headings;
}

std::vector<std::string> PointsCard::FormatBinLabels(int feature) const {
  const auto& levels = model.features(feature).category().levels();
  std::vector<std::string> bins(levels.begin(), levels.end());
  if (model.features(feature).has_number()) {
    const auto edges = FormatDistinctValues(AsSpan(model.scorecard().tables(feature).edges()), 6);
    bins.push_back(edges.empty() ? "any number" : "below " + edges.front());
    for (size_t i = 0; i < edges.size(); ++i) {
      bins.push_back(edges[i] + (i + 1 == edges.size() ? " or more" : " to " + edges[i + 1]));
    }
  }
  if (model.features(feature).missing_is_evidence()) bins.emplace_back(kMissingValueLabel);
  return bins;
}

std::string PointsCard::FormatInstructions() const {
  const v1::Points& scale = model.points();
  std::string text = absl::StrCat(
      "A score of ", scale.base_points(), " means odds of ", scale.base_odds(), " to 1 on ",
      QuoteText(model.good_class()), ", and ", scale.points_to_double(),
      " more double them. Add to the base the points of the applicant's bin in each table. A range "
      "includes its lower end. A value that is in no bin scores 0.");
  if (versus.size() > 1) {
    absl::StrAppend(&text, " Each other class has its own total t, and the score is -",
                    scale.points_to_double(), " log2(sum of 2^(-t/", scale.points_to_double(),
                    ")).");
  }
  return text;
}

absl::StatusOr<PointsCard> MakePointsCard(const v1::Version& version, v1::Model model) {
  const std::string name = FormatPinnedName(version);
  const auto make_error = [&](const auto&... reason) {
    return absl::FailedPreconditionError(absl::StrCat(name, " has no points table: ", reason...));
  };
  if (!model.has_scorecard()) {
    return make_error(
        "it is not a scorecard. Train one with --family scorecard, or see this model's ",
        "evidence with: minrisk report ", name);
  }
  if (!model.has_points())
    return make_error("it has no scale. Import it with the field \"points\".");
  for (const v1::Feature& feature : model.features()) {
    if (!IsRescaled(feature.number())) continue;
    return make_error("the edges of ", QuoteText(feature.name()), " are not in original units. ",
                      "Import it without center, scale and knots.");
  }
  model.set_good_class(version.outline().good_class());  // An export may omit it.
  return ConvertToPoints(std::move(model));
}

}  // namespace minrisk::cli
