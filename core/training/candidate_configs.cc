#include "core/training/candidate_configs.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_split.h"
#include "core/base/status_macros.h"
#include "core/models/families.h"

namespace minrisk {
namespace {

absl::Status CheckFamilySupport(const Family& family, const v1::TrainOptions& options) {
  if (!options.text().empty() && !family.supports_text) {
    return InvalidArgumentError("the family ", family.name,
                                " cannot read text. Use naive_bayes, or ignore the column.");
  }
  if (options.no_label() && !family.has_density) {
    return InvalidArgumentError("the family ", family.name,
                                " needs a label. With none, use one with a density, such as gmm.");
  }
  return absl::OkStatus();
}

std::vector<std::string> ListCandidateFamilyNames(const v1::TrainOptions& options) {
  if (options.family() == kAutoFamily) {
    if (!options.settings().has_families()) return ListFamilyNames();
    return absl::StrSplit(options.settings().families(), absl::ByAnyChar(", "), absl::SkipEmpty());
  }
  if (!options.family().empty()) return {options.family()};
  if (!options.text().empty()) return {"naive_bayes"};
  return {options.no_label() ? "gmm" : ListFamilyNames()[0]};
}

}  // namespace

absl::StatusOr<std::vector<const Family*>> ResolveFamilies(const v1::TrainOptions& options) {
  const bool is_auto = options.family() == kAutoFamily;
  if (is_auto && options.no_label())
    return InvalidArgumentError("auto compares classification performance, and needs a label.");
  const bool skip_unsupported = is_auto && !options.settings().has_families();
  std::vector<const Family*> families;
  for (const std::string& name : ListCandidateFamilyNames(options)) {
    ASSIGN_OR_RETURN(const Family* family, FindFamily(name));
    const absl::Status support_status = CheckFamilySupport(*family, options);
    if (skip_unsupported && (family->stores_rows || !support_status.ok())) continue;
    RETURN_IF_ERROR(support_status);
    if (!std::ranges::contains(families, family)) families.push_back(family);
  }
  if (families.empty())
    return InvalidArgumentError("families is empty. List some, separated by commas.");
  return families;
}

bool UsesCrossValidation(const v1::TrainOptions& options) {
  return !options.no_label() &&
         (!options.textbook() || options.settings().calibrate() || options.family() == kAutoFamily);
}

std::vector<CandidateConfig> ListCandidateConfigs(const Family& family, const TrainingSet& sample,
                                                  const v1::TrainOptions& options) {
  if (family.skips_preprocessing) return {{&family, Scaling::kOriginalUnits, false, {}}};
  const v1::Settings& settings = options.settings();
  // Without a label there is no loss for tuning or calibration.
  const bool can_tune = !options.textbook() && !options.no_label();
  const bool calibrate =
      !options.no_label() && (settings.has_calibrate() ? settings.calibrate() : can_tune);

  std::vector<Scaling> scalings = {options.textbook() ? Scaling::kOriginalUnits
                                                      : Scaling::kStandard};
  if (sample.layout.numeric_count > 0) {
    if (settings.transform()) scalings = {Scaling::kNormalScores};
    if (can_tune && !settings.has_transform()) scalings.push_back(Scaling::kNormalScores);
  }
  std::vector<v1::Settings> override_sets(1);
  if (can_tune && family.list_alternatives != nullptr) {
    std::ranges::move(family.list_alternatives(sample, settings),
                      std::back_inserter(override_sets));
  }
  std::vector<CandidateConfig> configs;
  for (const v1::Settings& overrides : override_sets) {
    for (const Scaling scaling : scalings)
      configs.push_back({&family, scaling, calibrate, overrides});
  }
  return configs;
}

}  // namespace minrisk
