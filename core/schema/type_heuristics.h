// Heuristics that detect columns whose semantic type differs from the type of their cells.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "absl/strings/string_view.h"

namespace minrisk {

// Whether most of `levels` are dates, in any mix of formats, with or without a year.
bool AreDates(std::span<const std::string> levels);

// Returns the prefix or suffix that all `levels` have next to a number, as in "70 kg" or "Rs
// 5,000". Empty if there is none.
absl::string_view FindCommonUnit(std::span<const std::string> levels);

// Returns the indices of two `levels` that differ only in surrounding punctuation, such as "good"
// and "good.", or else in export format, such as "1" and "1.0" or "TRUE". The first is the shorter.
std::optional<std::pair<size_t, size_t>> FindNearDuplicates(std::span<const std::string> levels);

// Whether `values` are numerically encoded dates: spreadsheet serial dates (45322), YYYYMMDD
// (20240131) or Unix times. The column `name` determines how strict the test is. NaN is ignored.
bool AreDateNumbers(absl::string_view name, std::span<const double> values);

// Whether `values` resemble national ID, card or telephone numbers: integers, rarely round, and
// mostly of one length from 9 to 16 digits. A `name` such as "phone" relaxes that to 7 digits or
// more. Returns false if `name` indicates a quantity or a date.
bool AreLongCodes(absl::string_view name, std::span<const double> values);

// Whether `values` are at least 30 consecutive integers, in any order, like row numbers.
bool AreConsecutive(std::span<const double> values);

// Returns the number of distinct `values` if all are integers or NaN, and 0 otherwise.
size_t CountDistinctIntegers(std::span<const double> values);

}  // namespace minrisk
