#include "core/schema/units.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/schema/quantiles.h"

namespace minrisk {
namespace {

constexpr auto kCurrencies = std::to_array<Currency>({
    {"AED", ""},   {"AUD", "$"},  {"BRL", "R$"}, {"CAD", "$"},  {"CHF", ""},  {"CNY", "¥"},
    {"CZK", "Kč"}, {"DKK", "kr"}, {"EUR", "€"},  {"GBP", "£"},  {"HKD", "$"}, {"HUF", ""},
    {"IDR", "Rp"}, {"ILS", "₪"},  {"INR", "₹"},  {"JPY", "¥"},  {"KES", ""},  {"KRW", "₩"},
    {"MXN", "$"},  {"MYR", "RM"}, {"NGN", "₦"},  {"NOK", "kr"}, {"NZD", "$"}, {"PHP", "₱"},
    {"PLN", "zł"}, {"RON", ""},   {"RUB", "₽"},  {"SEK", "kr"}, {"SGD", "$"}, {"THB", "฿"},
    {"TRY", "₺"},  {"TWD", "$"},  {"USD", "$"},  {"VND", "₫"},  {"ZAR", ""},  {"kr", ""},
    {"zł", ""},    {"Kč", ""},    {"Rp", ""},    {"RM", ""},    {"R$", ""},   {"US$", ""},
});

// A ratio such as loan-to-value can exceed 1, but rarely exceeds this.
constexpr double kMaxPlausibleFraction = 2;

bool MayBeFractions(const MagnitudeStats& unitless, const MagnitudeStats& percent) {
  return unitless.median <= kMaxPlausibleFraction && percent.median > 10 * unitless.median;
}

}  // namespace

std::span<const Currency> ListCurrencies() { return kCurrencies; }

absl::Status CheckUnit(absl::string_view unit) {
  constexpr size_t kMaxUnitBytes = 16;
  const auto is_plain = [](char c) { return !absl::ascii_iscntrl(c) && c != ' '; };
  if (unit.size() <= kMaxUnitBytes && std::ranges::all_of(unit, is_plain)) return absl::OkStatus();
  return InvalidArgumentError("the unit is ", QuoteText(unit),
                              R"(. Specify a sign or a code, such as "%" or "EUR".)");
}

bool IsSameUnit(absl::string_view a, absl::string_view b) {
  for (absl::string_view* unit : {&a, &b}) {
    if (*unit == "US$") *unit = "USD";
  }
  return a == b || std::ranges::any_of(kCurrencies, [&](const Currency& currency) {
           return !currency.sign.empty() && ((currency.name == a && currency.sign == b) ||
                                             (currency.name == b && currency.sign == a));
         });
}

std::optional<MagnitudeStats> ComputeMagnitudeStats(std::span<const double> values,
                                                    std::span<const double> weights) {
  std::vector<double> magnitudes(values.size());
  std::ranges::transform(values, magnitudes.begin(), [](double value) {
    return std::isnormal(value) ? std::abs(value) : std::nan("");
  });
  const std::vector<WeightedValue> weighted_values = SumWeightsByValue(magnitudes.data(), weights);
  if (weighted_values.empty()) return std::nullopt;
  return MagnitudeStats{.median = ComputeWeightedQuantile(weighted_values, 0.5),
                        .max_magnitude = weighted_values.back().value};
}

ColumnScale GetFeatureScale(const v1::Model& model, const v1::Feature& feature) {
  const auto& profiles = model.training().profiles();
  const auto profile = std::ranges::find(profiles, feature.name(), &v1::FeatureProfile::name);
  if (profile == profiles.end()) return {feature.unit(), std::nullopt};
  std::vector<double> medians;
  std::vector<double> fractions;
  double max_magnitude = 0;
  for (const v1::ProfileBin& bin : profile->bins()) {
    // The summary of an imported model is not checked.
    if (!std::isfinite(bin.share()) || bin.share() <= 0) continue;
    medians.push_back(bin.median());
    fractions.push_back(bin.share());
    max_magnitude = std::max({max_magnitude, -bin.low(), bin.high()});
  }
  std::optional<MagnitudeStats> magnitudes = ComputeMagnitudeStats(medians, fractions);
  if (magnitudes) magnitudes->max_magnitude = max_magnitude;
  return {feature.unit(), magnitudes};
}

bool HasScaleMismatch(const ColumnScale& actual, const ColumnScale& expected) {
  if (!actual.unit.empty() && !expected.unit.empty())
    return !IsSameUnit(actual.unit, expected.unit);
  if (!actual.magnitudes || !expected.magnitudes) return false;
  const MagnitudeStats& observed = *actual.magnitudes;
  const MagnitudeStats& reference = *expected.magnitudes;
  if (actual.unit == kPercent) return reference.median <= 1 || MayBeFractions(reference, observed);
  if (expected.unit != kPercent) return false;
  // A single row may be an outlier, so the expected range is checked too.
  const bool fits_as_fraction = 100 * observed.median <= reference.max_magnitude;
  return observed.median <= 1 ? fits_as_fraction || MayBeFractions(observed, reference)
                              : fits_as_fraction && MayBeFractions(observed, reference);
}

std::string DescribeScale(const ColumnScale& scale) {
  return absl::StrCat("in ", scale.unit.empty() ? "fractions" : scale.unit);
}

std::vector<std::string> DescribeScaleMismatches(const v1::Model& actual,
                                                 const v1::Model& expected) {
  absl::flat_hash_map<absl::string_view, const v1::Feature*> reference;
  for (const v1::Feature& feature : expected.features()) reference[feature.name()] = &feature;
  std::vector<std::string> mismatches;
  for (const v1::Feature& feature : actual.features()) {
    const v1::Feature* other = reference[feature.name()];
    if (other == nullptr || other->unit() == feature.unit()) continue;
    const ColumnScale actual_scale = GetFeatureScale(actual, feature);
    const ColumnScale expected_scale = GetFeatureScale(expected, *other);
    if (!HasScaleMismatch(actual_scale, expected_scale)) continue;
    mismatches.push_back(absl::StrCat("it reads ", QuoteText(feature.name()), " ",
                                      DescribeScale(actual_scale), " instead of ",
                                      DescribeScale(expected_scale)));
  }
  return mismatches;
}

}  // namespace minrisk
