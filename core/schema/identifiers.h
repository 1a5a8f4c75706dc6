// Detects identifier columns. Training excludes them, and the CLI copies them to its output.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace minrisk {

// Splits the column `name` into lowercase words: "loan" and "date" for LoanDate or loan_date.
std::vector<std::string> SplitColumnName(absl::string_view name);

// Whether `name` is typical of an identifier column, such as id, CustomerID or loan_no.
bool IsIdentifierName(absl::string_view name);

}  // namespace minrisk
