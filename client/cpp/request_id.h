#pragma once

#include <string>

namespace minrisk {

// Returns a unique request ID.
std::string NewRequestId();

}  // namespace minrisk
