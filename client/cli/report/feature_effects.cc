#include "client/cli/report/feature_effects.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <span>
#include <utility>

#include "client/cli/base/versions.h"
#include "client/cli/output/points_card.h"
#include "client/cli/output/rounding.h"
#include "client/cli/report/truncation.h"
#include "core/base/status_macros.h"

namespace minrisk::cli::report {
namespace {

// Limits the request size: the cell count is quadratic in the number of features.
constexpr size_t kMaxCells = 400'000;

using ProfileBins = std::vector<const v1::ProfileBin*>;

bool IsMissingBin(const v1::ProfileBin& bin) { return !bin.has_median() && !bin.has_level(); }

// Returns the bins that have a value, then the missing-value bin, even if it had no training rows.
ProfileBins OrderProfileBins(const v1::FeatureProfile& profile) {
  ProfileBins bins;
  const v1::ProfileBin* missing = &v1::ProfileBin::default_instance();
  for (const v1::ProfileBin& bin : profile.bins()) {
    if (IsMissingBin(bin)) {
      missing = &bin;
    } else {
      bins.push_back(&bin);
    }
  }
  bins.push_back(missing);
  return bins;
}

// Returns the index of the bin that contains the median or the most frequent level.
size_t FindBaselineBin(const ProfileBins& bins) {
  if (!bins.front()->has_median()) return 0;
  double remaining_fraction = 0;
  for (const v1::ProfileBin* bin : bins)
    remaining_fraction += IsMissingBin(*bin) ? 0 : bin->share() / 2;
  size_t index = 0;
  while (index + 2 < bins.size() && (remaining_fraction -= bins[index]->share()) > 0) ++index;
  return index;
}

// Returns the standard deviation of value(i), weighted by the row fraction of bins[i].
double ComputeWeightedStddev(const ProfileBins& bins, const std::function<double(size_t)>& value) {
  double total = 0;
  double sum = 0;
  double sum_of_squares = 0;
  for (size_t i = 0; i < bins.size(); ++i) {
    total += bins[i]->share();
    sum += bins[i]->share() * value(i);
    sum_of_squares += bins[i]->share() * value(i) * value(i);
  }
  const double variance = (sum_of_squares - sum * sum / total) / total;
  return variance > 0 ? std::sqrt(variance) : 0;
}

std::vector<int> ChooseFeatures(std::span<const ProfileBins> features) {
  std::vector<double> stddevs;
  for (const ProfileBins& bins : features) {
    stddevs.push_back(ComputeWeightedStddev(bins, [&](size_t i) { return bins[i]->bad_rate(); }));
  }
  std::vector<int> order(features.size());
  std::ranges::iota(order, 0);
  std::erase_if(order, [&](int f) { return features[f].size() == 1; });  // Drops text features.
  std::ranges::sort(order, {}, [&](int f) { return std::pair(-stddevs[f], f); });
  size_t count = 0;
  for (size_t cell_count = 0; count < order.size() && cell_count < kMaxCells; ++count) {
    cell_count += features[order[count]].size() * features.size();
  }
  order.resize(count);
  return order;
}

// Returns a column whose cell i is the value of bins[bin_indexes[i]].
v1::Column MakeColumn(const v1::Feature& feature, const ProfileBins& bins,
                      std::span<const size_t> bin_indexes) {
  v1::Column column;
  column.set_name(feature.name());
  if (feature.has_number()) {
    for (const size_t selection : bin_indexes) {
      column.mutable_numbers()->add_values(bins[selection]->has_median()
                                               ? bins[selection]->median()
                                               : std::numeric_limits<double>::quiet_NaN());
    }
    return column;
  }
  v1::Texts& texts = *column.mutable_texts();
  for (const v1::ProfileBin* bin : bins) {
    if (!IsMissingBin(*bin)) texts.add_dictionary(bin->level());
  }
  for (const size_t selection : bin_indexes)
    texts.add_codes(IsMissingBin(*bins[selection]) ? -1 : selection);
  return column;
}

v1::Table RepeatRow(const v1::Model& model, int count, size_t (*selection)(const ProfileBins&)) {
  v1::Table rows;
  for (int f = 0; f < model.features_size(); ++f) {
    const ProfileBins bins = OrderProfileBins(model.training().profiles(f));
    *rows.add_columns() = MakeColumn(model.features(f), bins, std::vector(count, selection(bins)));
  }
  return rows;
}

// Returns one row per bin of each `chosen` feature, with the other features at their baseline.
v1::Table MakePerturbedRows(const v1::Model& model, std::span<const ProfileBins> features,
                            std::span<const int> chosen) {
  v1::Table rows;
  for (int f = 0; f < model.features_size(); ++f) {
    const size_t baseline_index = FindBaselineBin(features[f]);
    std::vector<size_t> bin_indexes;
    for (const int varied : chosen) {
      for (size_t bin = 0; bin < features[varied].size(); ++bin) {
        bin_indexes.push_back(varied == f ? bin : baseline_index);
      }
    }
    *rows.add_columns() = MakeColumn(model.features(f), features[f], bin_indexes);
  }
  return rows;
}

std::vector<std::string> MakeBinLabels(const ProfileBins& bins) {
  std::vector<double> medians;
  for (const v1::ProfileBin* bin : bins) {
    if (bin->has_median()) medians.push_back(bin->median());
  }
  std::vector<std::string> names = FormatDistinctValues(medians, 3);
  for (const v1::ProfileBin* bin : bins) {
    if (!bin->has_median()) names.push_back(bin->has_level() ? bin->level() : kMissingValueLabel);
  }
  return names;
}

// Reads the explanations for feature `index`, which start at `first_row` of `response`.
FeatureEffect ReadFeatureEffect(int index, const ProfileBins& bins,
                                const v1::ExplainBatchResponse& response, int first_row) {
  std::vector<FeatureEffectPoint> points;
  for (std::string& name : MakeBinLabels(bins)) {
    const v1::Explanation& explanation = response.explanations(first_row + points.size());
    points.push_back({.name = std::move(name),
                      .fraction = bins[points.size()]->share(),
                      .contribution = std::clamp(explanation.contributions(index),
                                                 -kMaxContribution, kMaxContribution),
                      .log_odds = explanation.log_odds()});
  }
  return {
      .index = index,
      .values = {points.begin(), points.end() - 1},
      .missing = points.back(),
      .influence = ComputeWeightedStddev(bins, [&](size_t i) { return points[i].contribution; })};
}

}  // namespace

v1::Table MakeBaselineRows(const v1::Model& model, int count) {
  return RepeatRow(model, count, FindBaselineBin);
}

v1::Table MakeAllMissingRows(const v1::Model& model, int count) {
  return RepeatRow(model, count, [](const ProfileBins& bins) { return bins.size() - 1; });
}

absl::StatusOr<FeatureEffects> FetchFeatureEffects(const Client& client,
                                                   const v1::Version& version) {
  const v1::Model& model = version.outline();
  if (!HasLabel(model)) return FeatureEffects();
  const int bad = SelectShownClasses(model)[1];
  FeatureEffects effects{.bad_class = model.classes(bad), .features = {}};
  if (!HasProfiles(model)) return effects;

  std::vector<ProfileBins> features;
  for (const auto& profile : model.training().profiles())
    features.push_back(OrderProfileBins(profile));
  const std::vector<int> chosen = ChooseFeatures(features);
  if (chosen.empty()) return effects;
  v1::ExplainBatchRequest request;
  request.set_model(FormatPinnedName(version));
  request.mutable_contrast()->set_class_name(model.classes(bad));
  request.mutable_contrast()->set_versus(model.good_class());
  *request.mutable_rows() = MakePerturbedRows(model, features, chosen);
  ASSIGN_OR_RETURN(const v1::ExplainBatchResponse response, client.Explain(request));

  for (int row = 0; const int f : chosen) {
    effects.features.push_back(ReadFeatureEffect(f, features[f], response, row));
    row += std::ssize(features[f]);
  }
  std::ranges::sort(effects.features, {}, [](const FeatureEffect& feature) {
    return std::pair(-feature.influence, feature.index);
  });
  return effects;
}

}  // namespace minrisk::cli::report
