// Selects the classes to display, and renders notices about truncated lists.
#pragma once

#include <vector>

#include "client/cli/report/html.h"
#include "minrisk/v1/model.pb.h"

namespace minrisk::cli::report {

// Returns the index of the good class, then the others by descending prior, up to kColors.size()
// classes. Element i is drawn in GetColor(i).
std::vector<int> SelectShownClasses(const v1::Model& model);

// Returns "Shown: 30 of 400 features." and `suffix`, or empty HTML if the two counts are equal.
Html RenderTruncationNotice(size_t shown_count, size_t total_count, absl::string_view item_name,
                            absl::string_view suffix);
Html RenderClassTruncationNotice(const v1::Model& model);

}  // namespace minrisk::cli::report
