// Keyset pagination. A page token is the previous entry's key, so concurrent writes shift no page.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"
#include "server/store/database.h"

namespace minrisk::server {

// Returns the maximum number of entries in the response to a ListJobs `request`.
template <typename Request>
absl::StatusOr<int64_t> GetPageSize(const Request& request) {
  constexpr int kDefaultSize = 100;
  constexpr int kMaxSize = 1000;
  if (request.page_size() < 0) {
    return InvalidArgumentError("page_size is ", request.page_size(), ". Specify 1 to ", kMaxSize,
                                ", or none.");
  }
  return request.page_size() == 0 ? kDefaultSize : std::min(request.page_size(), kMaxSize);
}

inline absl::Status InvalidPageTokenError(const std::string& token) {
  return InvalidArgumentError("page_token is ", QuoteText(token),
                              ". Specify the previous page's next_page_token, or none.");
}

// A page of numbered entries, newest first.
struct Page {
  int64_t size = 0;
  int64_t before_id = std::numeric_limits<int64_t>::max();

  template <typename Request>
  static absl::StatusOr<Page> FromRequest(const Request& request) {
    Page page;
    ASSIGN_OR_RETURN(page.size, GetPageSize(request));
    if (!request.page_token().empty() && !absl::SimpleAtoi(request.page_token(), &page.before_id)) {
      return InvalidPageTokenError(request.page_token());
    }
    return page;
  }
};

// Truncates `rows`, fetched with a limit of `size` + 1 and keyed by their first column, to `size`.
// Returns the next page's token.
inline std::string TruncateToPage(std::vector<ResultRow>& rows, int64_t size) {
  if (std::ssize(rows) <= size) return "";
  rows.pop_back();
  return rows.back().text(0);
}

}  // namespace minrisk::server
