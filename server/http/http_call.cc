#include "server/http/http_call.h"

#include <algorithm>
#include <array>
#include <future>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"
#include "google/protobuf/arena.h"
#include "server/http/json.h"

namespace minrisk::server {
namespace {

// A larger body is parsed on a separate thread, so that it does not block other connections.
constexpr size_t kMaxInlineParseBytes = 256 << 10;

constexpr absl::string_view kNdjsonContentType = "application/x-ndjson";

// Starts `step`, which takes an HttpExchange::Callback, and blocks until it reports a status.
template <typename Step>
absl::Status AwaitCompletion(const Step& step) {
  auto promise = std::make_shared<std::promise<absl::Status>>();
  std::future<absl::Status> future = promise->get_future();
  step([promise = std::move(promise)](const absl::Status& status) { promise->set_value(status); });
  return future.get();
}

// Each pending callback holds a shared_ptr to the call, which owns the memory reservation.
class HttpCall : public std::enable_shared_from_this<HttpCall> {
 public:
  HttpCall(const AdmissionController& admission, const ApiMethod& method, CallThreads& threads,
           std::shared_ptr<HttpExchange> exchange, std::unique_ptr<Codec> codec)
      : admission_(admission),
        method_(method),
        threads_(threads),
        exchange_(std::move(exchange)),
        codec_(std::move(codec)) {}

  void StartProcessing() {
    RunOrSendError([&]() -> absl::Status {
      RETURN_IF_ERROR(AdmitCall());
      if (method_.descriptor->client_streaming())
        return RunOnNewThread(&HttpCall::InvokeBlockingHandler);
      // This reservation is temporary, or a false Content-FormatLength could exhaust the budget.
      RETURN_IF_ERROR(ReserveMemory(exchange_->content_length()));
      return ReceiveBody();
    });
  }

 private:
  // Runs `step`, and sends an error response if it fails or throws.
  template <typename Step>
  void RunOrSendError(const Step& step) {
    if (const absl::Status status = CatchExceptions(step); !status.ok()) SendError(status);
  }

  absl::Status RunOnNewThread(absl::Status (HttpCall::*step)()) {
    return threads_.StartTask([self = shared_from_this(), step] {
      self->RunOrSendError([&] { return (*self.*step)(); });
    });
  }

  // Streams repeat admission for each message, so that they end when their token is revoked.
  absl::Status AdmitCall() {
    ASSIGN_OR_RETURN(
        Caller caller,
        admission_.AdmitCall(method_, {.authorization = exchange_->header("Authorization"),
                                       .origin = exchange_->header("Origin")}));
    if (!call_) {
      call_ = {.caller = std::move(caller),
               .check_cancellation = [this] { return exchange_->CheckClientConnected(); },
               .reservation = &reservation_};
    }
    return absl::OkStatus();
  }

  absl::Status ReserveMemory(uint64_t bytes) {
    too_large_ = std::cmp_greater(bytes, method_.max_message_bytes);
    reservation_ = {};
    ASSIGN_OR_RETURN(reservation_,
                     admission_.ReserveMemory(method_, std::min<uint64_t>(bytes, INT64_MAX)));
    return absl::OkStatus();
  }

  // Buffers the body of a call that has a single request.
  absl::Status ReceiveBody() {
    const size_t bytes = exchange_->buffered_body().size();
    RETURN_IF_ERROR(ReserveMemory(bytes));
    if (!exchange_->is_body_complete()) {
      exchange_->ReceiveBodyChunk([self = shared_from_this()](const absl::Status& status) {
        self->RunOrSendError([&] { return status.ok() ? self->ReceiveBody() : status; });
      });
      return absl::OkStatus();
    }
    if (method_.blocking_handler) return RunOnNewThread(&HttpCall::InvokeBlockingHandler);
    return bytes > kMaxInlineParseBytes ? RunOnNewThread(&HttpCall::InvokeAsyncHandler)
                                        : InvokeAsyncHandler();
  }

  absl::Status ParseRequest(absl::string_view body, Message& request) {
    RETURN_IF_ERROR(reservation_.GrowToBytes(EstimateParsedJsonBytes(codec_->ExtractJson(body))));
    return codec_->ReadRequest(body, request);
  }

  absl::Status InvokeAsyncHandler() {
    Message& request = *method_.request_prototype->New(&arena_);
    Message& response = *method_.response_prototype->New(&arena_);
    if (const absl::Status parse_status = ParseRequest(exchange_->buffered_body(), request);
        !parse_status.ok()) {
      method_.metrics->RecordCall(parse_status.code(), CallMetrics::Clock::now());
      return parse_status;
    }
    // A copy of the callback may be retained long after it runs, so it must not own the call.
    self_reference_ = shared_from_this();
    method_.async_handler(*call_, request, response, [this, &response](const absl::Status& status) {
      const std::shared_ptr<HttpCall> self = std::move(self_reference_);
      RunOrSendError([&] {
        return status.ok() ? SendFinalResponse(codec_->WriteResponse(response)) : status;
      });
    });
    return absl::OkStatus();
  }

  absl::Status InvokeBlockingHandler() {
    RETURN_IF_ERROR(ReserveMemory(exchange_->buffered_body().size()));
    bool is_consumed = false;
    const auto receive = [&](Message& request) -> absl::StatusOr<bool> {
      if (method_.descriptor->client_streaming()) return ReceiveLine(request);
      if (std::exchange(is_consumed, true)) return false;
      RETURN_IF_ERROR(ParseRequest(exchange_->buffered_body(), request));
      return true;
    };
    HttpResponse final_response{.content_type = kNdjsonContentType, .headers = "", .body = ""};
    const auto send = [&](const Message& response) {
      if (method_.descriptor->server_streaming()) return SendLine(codec_->WriteResponse(response));
      final_response = codec_->WriteResponse(response);
      return absl::OkStatus();
    };
    RETURN_IF_ERROR(method_.blocking_handler(*call_, receive, send));
    return SendFinalResponse(std::move(final_response));
  }

  absl::StatusOr<bool> ReceiveLine(Message& request) {
    while (!exchange_->is_body_complete() || !exchange_->buffered_body().empty()) {
      ASSIGN_OR_RETURN(const absl::string_view line, AwaitLine());
      ++line_count_;
      const bool is_blank = absl::StripAsciiWhitespace(line).empty();
      if (!is_blank) {
        RETURN_IF_ERROR(AdmitCall());
        request.Clear();
        RETURN_IF_ERROR(
            PrependLocation(absl::StrCat("line ", line_count_), ParseRequest(line, request)));
      }
      exchange_->ConsumeBody(line.size());
      if (!is_blank) return true;
    }
    return false;
  }

  // Returns the next line of the body, including its newline if present.
  absl::StatusOr<absl::string_view> AwaitLine() {
    size_t search_offset = 0;
    while (true) {
      const absl::string_view received = exchange_->buffered_body();
      const size_t end = received.find('\n', search_offset);
      const bool found = end != absl::string_view::npos;
      search_offset = found ? end + 1 : received.size();
      RETURN_IF_ERROR(ReserveMemory(search_offset));
      if (found || exchange_->is_body_complete()) return received.substr(0, search_offset);
      RETURN_IF_ERROR(AwaitCompletion(
          [&](auto callback) { exchange_->ReceiveBodyChunk(std::move(callback)); }));
    }
  }

  absl::Status SendLine(HttpResponse line) {
    RETURN_IF_ERROR(AdmitCall());
    line.content_type = kNdjsonContentType;
    line.has_more = streaming_ = true;
    return AwaitCompletion(
        [&](auto callback) { exchange_->SendResponse(std::move(line), std::move(callback)); });
  }

  // A small request can have a large response, which stays in memory until the client has read it.
  absl::Status SendFinalResponse(HttpResponse http_response) {
    RETURN_IF_ERROR(
        reservation_.GrowToBytes(std::ssize(http_response.body) + arena_.SpaceAllocated()));
    exchange_->SendResponse(std::move(http_response),
                            [self = shared_from_this()](const absl::Status&) {});
    return absl::OkStatus();
  }

  void SendError(const absl::Status& error) {
    HttpResponse http_response =
        streaming_ ? MakeJsonResponse(absl::StrCat(R"({"error":)", codec_->FormatError(error), "}"))
                   : codec_->MakeErrorResponse(error);
    if (too_large_) http_response.status = 413;  // 429 would prompt the client to retry.
    exchange_->SendResponse(std::move(http_response), nullptr);
  }

  const AdmissionController& admission_;
  const ApiMethod& method_;
  CallThreads& threads_;
  std::shared_ptr<HttpExchange> exchange_;  // Destroyed last, so Drain waits for all members.
  std::unique_ptr<Codec> codec_;
  MemoryBudget::Reservation reservation_;
  std::optional<CallContext> call_;
  std::shared_ptr<HttpCall> self_reference_;  // Set while ApiMethod::async_handler runs.
  int64_t line_count_ = 0;
  bool too_large_ = false;
  bool streaming_ = false;
  alignas(
      std::max_align_t) std::array<char, 8192> arena_block_;  // Fits a typical row and response.
  google::protobuf::Arena arena_{arena_block_.data(), arena_block_.size()};
};

}  // namespace

void StartCall(const AdmissionController& admission, const ApiMethod& method, CallThreads& threads,
               std::shared_ptr<HttpExchange> exchange, std::unique_ptr<Codec> codec) {
  std::make_shared<HttpCall>(admission, method, threads, std::move(exchange), std::move(codec))
      ->StartProcessing();
}

}  // namespace minrisk::server
