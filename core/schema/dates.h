#pragma once

#include <span>
#include <string>
#include <vector>

namespace minrisk {

// Returns each distinct interpretation of all of `texts` as dates, in seconds since 1970: none if a
// text is not a date, and two if they are ambiguous, like 01/02/2024 alone. A date may have a time
// of day, and a month alone denotes its first day.
std::vector<std::vector<double>> ParseDates(std::span<const std::string> texts);

}  // namespace minrisk
