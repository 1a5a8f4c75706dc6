#include "core/analysis/drift.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/algorithm/container.h"

namespace minrisk {
namespace {

constexpr double kMinBinFraction = 1e-4;

// Exceeds the bin count that training produces. An imported summary may have more.
constexpr int kMaxProfileBins = 64;

bool IsValidProfile(const v1::FeatureProfile& profile) {
  return profile.bins_size() <= kMaxProfileBins &&
         absl::c_all_of(profile.bins(), [](const v1::ProfileBin& bin) {
           return bin.share() >= 0 && bin.share() < 2 && std::isfinite(bin.high() - bin.low());
         });
}

v1::ShiftBin& AddBin(Binning& binning, v1::BinKind kind, double training_fraction) {
  v1::ShiftBin& bin = binning.bins.emplace_back();
  bin.set_kind(kind);
  bin.set_training_share(training_fraction);
  return bin;
}

// Bin boundaries are midway between training values. With `isolate_end_values`, a first or last bin
// with a single value, such as 0, excludes the values beyond it, so that a new code such as -1 is
// detected.
Binning MakeNumericBins(const v1::FeatureProfile& profile, bool isolate_end_values) {
  Binning binning;
  AddBin(binning, v1::BIN_KIND_RANGE, 0);
  const auto add_cut = [&](double cut) {
    binning.cuts.push_back(cut);
    binning.bins.back().set_high(cut);
    AddBin(binning, v1::BIN_KIND_RANGE, 0).set_low(cut);
  };
  const v1::ProfileBin* last = nullptr;
  for (const v1::ProfileBin& band : profile.bins()) {
    if (!band.has_median()) continue;
    if (last != nullptr) {
      add_cut(std::max(std::midpoint(last->high(), band.low()),
                       std::nextafter(last->high(), HUGE_VAL)));
    } else if (isolate_end_values && band.low() == band.high()) {
      add_cut(band.low());
    }
    binning.bins.back().set_training_share(band.share());
    last = &band;
  }
  if (isolate_end_values && last != nullptr && last->low() == last->high()) {
    add_cut(std::nextafter(last->high(), HUGE_VAL));
  }
  return binning;
}

Binning MakeLevelBins(const v1::FeatureProfile& profile, const v1::CategoryFeature& category) {
  Binning binning;
  double other_fraction = 1;
  for (const v1::ProfileBin& bin : profile.bins()) {
    if (bin.has_level()) AddBin(binning, v1::BIN_KIND_LEVEL, bin.share()).set_level(bin.level());
    other_fraction -= bin.share();
  }
  for (const std::string& level : category.levels()) {
    binning.level_bins.push_back(std::ranges::find(binning.bins, level, &v1::ShiftBin::level) -
                                 binning.bins.begin());
  }
  const bool has_others = category.levels_size() > std::ssize(binning.bins);
  AddBin(binning, v1::BIN_KIND_OTHER_LEVELS, has_others ? std::max(other_fraction, 0.0) : 0);
  AddBin(binning, v1::BIN_KIND_UNSEEN, 0);
  return binning;
}

v1::Shift ComputeShift(const Binning& binning, std::span<const double> all_counts) {
  const std::span<const double> counts = all_counts.subspan(binning.offset, binning.bins.size());
  const double rows = absl::c_accumulate(counts, 0.0);
  v1::Shift shift;
  shift.set_name(binning.name);
  shift.set_rows(std::llround(rows));
  // Bin fractions over a few rows would also disclose those applicants' values.
  if (shift.rows() < kMinDriftRowCount) return shift;
  for (size_t b = 0; b < counts.size(); ++b) {
    if (counts[b] == 0 && binning.bins[b].training_share() == 0) continue;
    v1::ShiftBin& bin = *shift.add_bins() = binning.bins[b];
    bin.set_share(counts[b] / rows);
    const double current_fraction = std::max(bin.share(), kMinBinFraction);
    const double reference_fraction = std::max(bin.training_share(), kMinBinFraction);
    bin.set_term((current_fraction - reference_fraction) *
                 std::log(current_fraction / reference_fraction));
    shift.set_psi(shift.psi() + bin.term());
  }
  return shift;
}

}  // namespace

absl::StatusOr<DriftBins> DriftBins::FromMetadata(const v1::Model& metadata) {
  const v1::TrainingSummary& summary = metadata.training();
  if (summary.profiles_size() != metadata.features_size() ||
      !absl::c_all_of(summary.profiles(), IsValidProfile) ||
      !IsValidProfile(summary.score_profile())) {
    return absl::FailedPreconditionError(
        "it has no summary of its training rows to measure drift against. Versions that minrisk "
        "trains have one.");
  }
  DriftBins drift_bins;
  for (int f = 0; const v1::Feature& feature : metadata.features()) {
    const v1::FeatureProfile& profile = summary.profiles(f++);
    std::optional<Binning>& binning = drift_bins.features_.emplace_back();
    if (feature.has_text()) continue;
    binning = drift_bins.AppendBinning(feature.has_number()
                                           ? MakeNumericBins(profile, /*isolate_end_values=*/true)
                                           : MakeLevelBins(profile, feature.category()),
                                       profile, feature.name());
  }
  if (summary.has_score_profile()) {
    drift_bins.score_ = drift_bins.AppendBinning(
        MakeNumericBins(summary.score_profile(), /*isolate_end_values=*/false),
        summary.score_profile(), "score");
  }
  return drift_bins;
}

Binning DriftBins::AppendBinning(Binning binning, const v1::FeatureProfile& profile,
                                 const std::string& name) {
  const auto missing =
      std::ranges::find(profile.bins(), v1::ProfileBin::VALUE_NOT_SET, &v1::ProfileBin::value_case);
  AddBin(binning, v1::BIN_KIND_MISSING, missing == profile.bins().end() ? 0 : missing->share());
  binning.name = name;
  binning.offset = std::exchange(size_, size_ + binning.bins.size());
  return binning;
}

v1::Drift DriftBins::ComputeDrift(std::span<const double> counts) const {
  v1::Drift drift;
  drift.set_rows(std::llround(counts[kRowCountIndex]));
  drift.set_rows_needed(kMinDriftRowCount);
  if (score_) *drift.mutable_score() = ComputeShift(*score_, counts);
  for (const std::optional<Binning>& feature : features_) {
    if (feature) *drift.add_features() = ComputeShift(*feature, counts);
  }
  return drift;
}

}  // namespace minrisk
