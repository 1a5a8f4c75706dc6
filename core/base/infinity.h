#pragma once

#include <limits>

namespace minrisk {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

}  // namespace minrisk
