#include "server/base/address.h"

#include <arpa/inet.h>

#include <cstdint>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "core/base/errors.h"

namespace minrisk::server {

absl::StatusOr<Address> Address::ParseFlag(absl::string_view flag, const std::string& text) {
  const size_t colon = text.rfind(':');
  Address address{.host = text.substr(0, colon)};
  if (colon == std::string::npos || colon == 0 ||
      !absl::SimpleAtoi(text.substr(colon + 1), &address.port) ||
      !std::in_range<uint16_t>(address.port)) {
    return InvalidArgumentError(flag, " is ", QuoteText(text),
                                ". Specify HOST:PORT, such as 127.0.0.1:50051.");
  }
  return address;
}

bool Address::IsLoopback() const {
  in_addr ipv4{};
  if (inet_pton(AF_INET, host.c_str(), &ipv4) == 1) {
    return ntohl(ipv4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  return host == "localhost" || host == "[::1]";
}

std::string Address::ToString() const { return absl::StrCat(host, ":", port); }

}  // namespace minrisk::server
