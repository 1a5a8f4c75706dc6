#include "server/http/codec.h"

#include <utility>

namespace minrisk::server {
namespace {

int ToHttpStatus(absl::StatusCode code) {
  using enum absl::StatusCode;
  switch (code) {
    case kInvalidArgument:
    case kFailedPrecondition:
    case kOutOfRange:
      return 400;
    case kUnauthenticated:
      return 401;
    case kPermissionDenied:
      return 403;
    case kNotFound:
      return 404;
    case kAlreadyExists:
    case kAborted:
      return 409;
    case kResourceExhausted:
      return 429;
    case kCancelled:
      return 499;
    case kUnimplemented:
      return 501;
    case kUnavailable:
      return 503;
    case kDeadlineExceeded:
      return 504;
    default:
      return 500;
  }
}

}  // namespace

HttpResponse Codec::MakeErrorResponse(const absl::Status& error) const {
  HttpResponse http_response = MakeJsonResponse(FormatError(error));
  http_response.status = ToHttpStatus(error.code());
  if (absl::IsUnauthenticated(error)) http_response.headers = "WWW-Authenticate: Bearer\r\n";
  return http_response;
}

HttpResponse MakeJsonResponse(std::string json) {
  return {.headers = "", .body = std::move(json) + '\n'};
}

}  // namespace minrisk::server
