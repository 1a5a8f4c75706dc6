#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/str_join.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"
#include "core/models/parzen/density.h"
#include "core/policy/policy.h"
#include "core/schema/units.h"
#include "core/training/candidate_configs.h"
#include "core/training/train.h"

namespace minrisk {
namespace {

using google::protobuf::FieldDescriptor;

struct SettingRange {
  absl::string_view setting;
  double min;
  double max;
};

constexpr std::array<SettingRange, 20> kSettingRanges = {{
    {"base_odds", 1e-9, 1e9},
    {"base_points", -1e9, 1e9},
    {"beta_a", 0, 1e12},
    {"beta_b", 0, 1e12},
    {"bins", 1, 10'000},
    {"components", 1, 256},
    {"k", 1e-30, 1e30},
    {"m", 0, 1e12},
    {"max_iterations", 1, 1e5},
    {"mismatch", 1e-50, 1},
    {"pairs", 0, 1000},
    {"points_to_double", 1e-9, 1e9},
    {"ridge", 0, 1e50},
    {"shrinkage", 0, 1e12},
    {"smoothing", 0, 1e12},
    {"starts", 1, 1000},
    {"tolerance", 0, 1},
    {"variance", 1e-100, 1e100},
    {"width", kMinKernelWidth, 1e50},
    {"widths", kMinKernelWidth, 1e50},
}};

// Checks the value of `field` in `message`: a setting, or an entry of a setting that is a map.
absl::Status CheckSettingValue(absl::string_view setting, const google::protobuf::Message& message,
                               const FieldDescriptor& field) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  if (field.enum_type() != nullptr &&
      field.enum_type()->FindValueByNumber(reflection.GetEnumValue(message, &field)) == nullptr) {
    return InvalidArgumentError("the setting ", setting,
                                " has a value that this server does not know.");
  }
  const auto* const range = std::ranges::find(kSettingRanges, setting, &SettingRange::setting);
  if (range == kSettingRanges.end()) return absl::OkStatus();
  const double value = field.type() == FieldDescriptor::TYPE_INT32
                           ? reflection.GetInt32(message, &field)
                           : reflection.GetDouble(message, &field);
  if (value >= range->min && value <= range->max) return absl::OkStatus();
  return InvalidArgumentError("the setting ", setting, " is ", value, ". Specify a value from ",
                              range->min, " to ", range->max, ".");
}

// The settings that training reads for these families.
std::vector<std::string> ListSupportedSettings(std::span<const Family* const> families,
                                               const v1::TrainOptions& options) {
  const bool is_auto = options.family() == kAutoFamily;
  std::vector<std::string> supported =
      is_auto ? std::vector<std::string>{"families"} : families[0]->settings;
  supported.emplace_back("seed");
  const bool is_scaled = is_auto || !families[0]->skips_preprocessing;
  if (is_scaled) supported.emplace_back("transform");
  if (options.no_label()) return supported;
  if (is_scaled) supported.emplace_back("calibrate");
  supported.insert(supported.end(), {"base_odds", "base_points", "good_class", "points_to_double"});
  return supported;
}

absl::Status CheckSettings(const v1::Settings& settings, absl::string_view family,
                           std::span<const std::string> supported) {
  const google::protobuf::Reflection& reflection = *v1::Settings::GetReflection();
  if (!reflection.GetUnknownFields(settings).empty()) {
    return InvalidArgumentError(
        "a setting is unknown to this server. Omit it, or upgrade the server.");
  }
  std::vector<const FieldDescriptor*> set_fields;
  reflection.ListFields(settings, &set_fields);
  for (const FieldDescriptor* field : set_fields) {
    if (std::ranges::find(supported, field->name()) == supported.end()) {
      return InvalidArgumentError("the family ", family, " has no setting ",
                                  QuoteText(field->name()), ". Its settings are ",
                                  absl::StrJoin(supported, ", "), ".");
    }
    if (!field->is_map()) RETURN_IF_ERROR(CheckSettingValue(field->name(), settings, *field));
    for (int i = 0; field->is_map() && i < reflection.FieldSize(settings, field); ++i) {
      RETURN_IF_ERROR(CheckSettingValue(field->name(),
                                        reflection.GetRepeatedMessage(settings, field, i),
                                        *field->message_type()->map_value()));
    }
  }
  return absl::OkStatus();
}

// Rejects combinations in which one setting would silently override another.
absl::Status CheckSettingConflicts(const v1::Settings& settings) {
  if (settings.has_m() && settings.has_smoothing())
    return InvalidArgumentError("specify the setting m or smoothing, not both.");
  if (settings.has_beta_a() != settings.has_beta_b())
    return InvalidArgumentError("specify the settings beta_a and beta_b together.");
  if (settings.has_variance() && settings.method() != v1::METHOD_SOFT_KMEANS) {
    return InvalidArgumentError("the setting variance needs the method soft_kmeans.");
  }
  if (settings.has_covariance() &&
      (settings.method() == v1::METHOD_KMEANS || settings.method() == v1::METHOD_SOFT_KMEANS)) {
    return InvalidArgumentError("k-means has one variance for all. Omit the setting covariance.");
  }
  if (settings.has_width() && settings.width_rule() != v1::WIDTH_RULE_UNSPECIFIED &&
      settings.width_rule() != v1::WIDTH_RULE_ROOT_N) {
    return InvalidArgumentError(
        "this width_rule finds the width by itself. Omit one of the two settings.");
  }
  return absl::OkStatus();
}

absl::Status CheckColumnRoles(const v1::TrainOptions& options) {
  if (options.label().empty() != options.no_label()) {
    return InvalidArgumentError(
        options.no_label() ? "both a label and no_label are given." : "no label is given.",
        " Name the column of classes, or set no_label to learn a density alone.");
  }
  for (const std::string& name : options.text()) {
    if (!std::ranges::contains(options.categorical(), name)) continue;
    return InvalidArgumentError("column ", QuoteText(name),
                                " is named as text and as categorical. Choose one.");
  }
  std::vector<std::string> names(options.ignore().begin(), options.ignore().end());
  names.append_range(options.audit());
  names.append_range(options.text());
  for (const std::string& name : {options.label(), options.weight()}) {
    if (!name.empty() && std::ranges::contains(names, name)) {
      return InvalidArgumentError(
          "column ", QuoteText(name),
          " has two roles. Make it the label, the weight, text, audited or ignored: one only.");
    }
    names.push_back(name);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckTrainOptions(const v1::TrainOptions& options) {
  ASSIGN_OR_RETURN(const std::vector<const Family*> families, ResolveFamilies(options));
  const bool is_auto = options.family() == kAutoFamily;
  RETURN_IF_ERROR(CheckSettings(options.settings(), is_auto ? kAutoFamily : families[0]->name,
                                ListSupportedSettings(families, options)));
  RETURN_IF_ERROR(CheckSettingConflicts(options.settings()));
  if (options.has_losses()) {
    if (!is_auto)
      return InvalidArgumentError(
          "losses only serve to compare families. Use the family auto, or leave them out.");
    RETURN_IF_ERROR(Policy::Load(options.losses()).status());
  }
  for (const auto& [name, unit] : options.units()) {
    RETURN_IF_ERROR(PrependLocation(absl::StrCat("column ", QuoteText(name)), CheckUnit(unit)));
  }
  return CheckColumnRoles(options);
}

}  // namespace minrisk
