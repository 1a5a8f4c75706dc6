// Infers the type of each column of a training table, and reads its values.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/frame/frame.h"
#include "core/schema/levels.h"
#include "core/schema/training_set.h"
#include "minrisk/v1/model.pb.h"

namespace minrisk {

using Warnings = std::vector<std::string>;

// Text with at least this many levels is an identifier if nearly every row has a distinct level, or
// if the mean weight per level is at most 2. If the column has an identifier's name, this also
// applies to integers and to fewer levels.
inline constexpr size_t kMinIdentifierCardinality = 30;

// A column with its type, and a value for each selected row, in the form of a Field.
struct TypedColumn {
  v1::Feature feature;
  std::vector<double> values;
  std::shared_ptr<const Corpus> corpus;  // For text.
};

// The result of type inference for a candidate feature column.
struct TypeInferenceResult {
  std::optional<TypedColumn> column;  // Empty if the column is excluded from training.
  bool is_identifier = false;
};

// The type that the user declared for a column.
enum class ColumnTypeHint : uint8_t {
  kUnspecified,
  kQuantity,  // Its numbers have a unit, so they are not codes or dates.
  kLevels,
  kExactLevels,  // Every raw value is a separate level.
  kBinary,
  kText,
};

// Reads columns of one table on the same selected rows. Borrows its arguments.
class ColumnReader {
 public:
  // `is_frequency_table` is the result of IsFrequencyTable.
  ColumnReader(const Frame& table, const RowSelection& selection, Warnings& warnings,
               bool is_frequency_table = false)
      : table_(table),
        selection_(selection),
        warnings_(warnings),
        is_frequency_table_(is_frequency_table) {}

  // InvalidArgument names the first cells that are neither missing nor numbers within 1e100.
  absl::StatusOr<TypedColumn> ReadNumbers(const std::string& name) const;

  // Adds a warning that lists the merged raw values, except those of rare levels.
  absl::StatusOr<TypedColumn> ReadLevels(const std::string& name, MergeMode merge) const;

  // Reads numbers if most cells are numeric (a non-numeric token is then an error), else levels.
  absl::StatusOr<TypedColumn> ReadColumn(const std::string& name) const;

  // As ReadColumn, but pools rare levels.
  absl::StatusOr<TypedColumn> ReadPooledColumn(const std::string& name) const;

  // As ReadPooledColumn, but excludes, with a warning, an empty, constant, date or identifier
  // column.
  absl::StatusOr<TypeInferenceResult> ReadFeature(const std::string& name, ColumnTypeHint hint,
                                                  bool learn_from_missing) const;

 private:
  absl::StatusOr<TypedColumn> ReadBinaryColumn(const std::string& name) const;
  absl::StatusOr<TypeInferenceResult> ReadText(const std::string& name) const;
  absl::StatusOr<TypedColumn> ReadWithHint(const std::string& name, ColumnTypeHint hint) const;
  bool IsIdentifier(const TypedColumn& column, size_t non_missing) const;
  // Pools the rare levels of `column`, or excludes it as an identifier if all levels are rare.
  absl::StatusOr<TypeInferenceResult> PoolFeature(TypedColumn column, bool type_is_inferred) const;
  // Returns the result for an excluded column, and adds a warning with `reason`.
  TypeInferenceResult ExcludeColumn(const std::string& name, absl::string_view reason,
                                    bool is_identifier = false) const;
  // Adds warnings if the inferred type of `column` may be wrong.
  void WarnAboutInferredType(const TypedColumn& column) const;
  // Per level, its number of table rows, or in a frequency table their weight.
  std::vector<double> CountRowsPerLevel(const TypedColumn& column) const;
  bool IsNumericColumn(const FrameColumn& column) const;
  // Returns the total weight of the present cells if `non_missing`, otherwise of the missing ones.
  double SumWeights(const TypedColumn& column, bool non_missing) const;

  const Frame& table_;
  const RowSelection& selection_;
  Warnings& warnings_;
  bool is_frequency_table_;
};

}  // namespace minrisk
