#include "client/cli/report/truncation.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "client/cli/report/plot.h"

namespace minrisk::cli::report {

std::vector<int> SelectShownClasses(const v1::Model& model) {
  std::vector<int> order(model.classes_size());
  std::ranges::iota(order, 0);
  std::ranges::sort(order, {}, [&](int c) {
    return std::tuple(model.classes(c) != model.good_class(), -model.priors(c), c);
  });
  order.resize(std::min(order.size(), kColors.size()));
  return order;
}

Html RenderTruncationNotice(size_t shown_count, size_t total_count, absl::string_view item_name,
                            absl::string_view suffix) {
  if (shown_count == total_count) return {};
  return MakeFootnote(
      absl::StrCat("Shown: ", shown_count, " of ", total_count, " ", item_name, ". ", suffix));
}

Html RenderClassTruncationNotice(const v1::Model& model) {
  return RenderTruncationNotice(SelectShownClasses(model).size(), model.classes_size(), "classes",
                                "They are the good one and the most common.");
}

}  // namespace minrisk::cli::report
