#pragma once

#include "server/http/codec.h"
#include "server/http/exchange.h"

namespace minrisk::server {

// Returns the Open Inference Protocol route for a path under /v2. `method` is empty if unknown.
Route RouteOpenInference(const HttpExchange& exchange);

}  // namespace minrisk::server
