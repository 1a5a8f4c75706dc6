// Helpers that write blocks of results to responses.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "core/base/columns.h"
#include "core/base/spans.h"
#include "core/pipeline/row_scorer.h"
#include "minrisk/v1/table.pb.h"

namespace minrisk {

// Writes the first row of each column of `values` under its name.
inline void WriteRow(std::span<const std::string> names, const Columns<double>& values,
                     NumbersByName& output) {
  for (size_t j = 0; j < names.size(); ++j) output[names[j]] = values[j][0];
}

// Appends the v1::Flag of each bit that is set.
inline void WriteFlags(uint32_t bits, google::protobuf::RepeatedField<int>& flags) {
  for (uint32_t bit = 1; bit <= bits; bit *= 2) {
    if ((bits & bit) != 0) flags.Add(static_cast<int>(bit));
  }
}

// Copies a block's values into a batch response's field, from `first_row` on.
template <typename T>
void CopyBlock(const T* values, size_t row_count, size_t first_row,
               google::protobuf::RepeatedField<T>& field) {
  std::copy_n(values, row_count, field.mutable_data() + first_row);
}

// Adds a zeroed column per name to a batch response.
inline void AddColumns(std::span<const std::string> names, size_t row_count,
                       google::protobuf::RepeatedPtrField<v1::Column>& columns) {
  for (const std::string& name : names) {
    v1::Column& column = *columns.Add();
    column.set_name(name);
    ResizeField(*column.mutable_numbers()->mutable_values(), row_count);
  }
}

// Copies a block into the columns that AddColumns made. Threads may copy different blocks.
inline void CopyColumns(const Columns<double>& block, size_t first_row,
                        google::protobuf::RepeatedPtrField<v1::Column>& columns) {
  for (size_t j = 0; v1::Column& column : columns) {
    CopyBlock(block[j++], block.rows(), first_row, *column.mutable_numbers()->mutable_values());
  }
}

}  // namespace minrisk
