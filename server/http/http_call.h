#pragma once

#include <memory>

#include "server/api/admission_controller.h"
#include "server/api/method.h"
#include "server/http/call_threads.h"
#include "server/http/codec.h"
#include "server/http/exchange.h"

namespace minrisk::server {

// Admits the request, dispatches it to `method`, and sends the response. Never blocks. A stream in
// either direction has one message per line. `method` must not be bidirectional streaming.
void StartCall(const AdmissionController& admission, const ApiMethod& method, CallThreads& threads,
               std::shared_ptr<HttpExchange> exchange, std::unique_ptr<Codec> codec);

}  // namespace minrisk::server
