// Reads a frame's columns as the types that a model or a policy expects.
#pragma once

#include <cmath>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/base/errors.h"
#include "core/frame/frame.h"
#include "core/kernels/elementwise.h"
#include "core/schema/levels.h"
#include "core/schema/words.h"

namespace minrisk {

// One value per row: NaN where it is missing, otherwise a number, a level's index or
// LevelIndex::kUnseen for a category, or an index into the corpus for text.
class FieldValues {
 public:
  // A field of an unfetched source. It has no values.
  FieldValues() : is_unfetched_(true) {}
  explicit FieldValues(double value) : single_value_(value), is_complete_(std::isfinite(value)) {}
  // Borrows `values`.
  explicit FieldValues(std::span<const double> values,
                       std::shared_ptr<const Corpus> corpus = nullptr)
      : values_(values.data()),
        corpus_(std::move(corpus)),
        is_complete_(AreAllValuesFinite(values)) {}

  static FieldValues TakeValues(std::vector<double> values,
                                std::shared_ptr<const Corpus> corpus = nullptr) {
    auto storage = std::make_shared<const std::vector<double>>(std::move(values));
    FieldValues field(*storage, std::move(corpus));
    field.storage_ = std::move(storage);
    return field;
  }

  bool is_unfetched() const { return is_unfetched_; }
  // Whether no value is missing or invalid.
  bool is_complete() const { return is_complete_; }
  const std::shared_ptr<const Corpus>& corpus() const { return corpus_; }
  const double* values() const { return values_ == nullptr ? &single_value_ : values_; }

 private:
  const double* values_ = nullptr;
  std::shared_ptr<const void> storage_;
  std::shared_ptr<const Corpus> corpus_;
  double single_value_ = 0;
  bool is_complete_ = false;
  bool is_unfetched_ = false;
};

// Reads the column `name` as numbers or, given `levels`, as a category. The result may borrow from
// `frame`, and must not be used if an absent column or an invalid cell was added to `errors`.
FieldValues ReadField(const Frame& frame, const std::string& name, const LevelIndex* levels,
                      CellErrorCollector& errors);

// As ReadField, for free text.
FieldValues ReadTextField(const Frame& frame, const std::string& name, const Vocabulary& vocabulary,
                          CellErrorCollector& errors);

// The error message for a cell that should be a finite number, with the remedy.
std::string DescribeInvalidNumber(absl::string_view text);

}  // namespace minrisk
