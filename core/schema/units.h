// The currency or percent sign of a numeric column. Values are never converted, so columns that may
// be on different scales must not be mixed.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "minrisk/v1/model.pb.h"

namespace minrisk {

inline constexpr absl::string_view kPercent = "%";

struct Currency {
  absl::string_view name;
  absl::string_view sign;  // Its symbol, which other currencies may also use.
};

// Returns the currencies that have an alphabetic code or abbreviation.
std::span<const Currency> ListCurrencies();

// InvalidArgument if `unit` is too long for a sign or a code, or has spaces or control characters.
absl::Status CheckUnit(absl::string_view unit);

// Whether `a` and `b` may denote the same unit, such as "USD" and "$".
bool IsSameUnit(absl::string_view a, absl::string_view b);

// Statistics of the absolute values of a column's non-zero numbers.
struct MagnitudeStats {
  double median = 0;
  double max_magnitude = 0;
};

struct ColumnScale {
  std::string unit;                          // Empty for unitless numbers.
  std::optional<MagnitudeStats> magnitudes;  // Absent if there is no non-zero value.
};

std::optional<MagnitudeStats> ComputeMagnitudeStats(std::span<const double> values,
                                                    std::span<const double> weights);

// Returns the scale that `feature` had in the training data of `model`.
ColumnScale GetFeatureScale(const v1::Model& model, const v1::Feature& feature);

// Whether `actual` and `expected` have different units, or one is in percent and the other
// resembles fractions. `actual` may be the scale of a single row.
bool HasScaleMismatch(const ColumnScale& actual, const ColumnScale& expected);

// Formats `scale` for a mismatch message: "in €", or "in fractions".
std::string DescribeScale(const ColumnScale& scale);

// Returns a clause for each feature whose scale differs between `actual` and `expected`.
std::vector<std::string> DescribeScaleMismatches(const v1::Model& actual,
                                                 const v1::Model& expected);

}  // namespace minrisk
