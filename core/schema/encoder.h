#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/errors.h"
#include "core/schema/field.h"
#include "core/schema/levels.h"
#include "core/schema/number_map.h"
#include "core/schema/rows.h"
#include "minrisk/v1/model.pb.h"

namespace minrisk {

using Features = google::protobuf::RepeatedPtrField<v1::Feature>;

inline constexpr int kMaxFeatures = 10'000;
inline constexpr int kMaxLevels = 10'000;
inline constexpr int kMaxWords = 5'000'000;

// Returns the levels of a categorical `feature`. Empty for a numeric one.
std::vector<std::string> ListLevels(const v1::Feature& feature);

// Converts the fields of rows to a model's encoded columns, in both training and serving.
class Encoder {
 public:
  // InvalidArgument names the invalid feature.
  static absl::StatusOr<Encoder> LoadFromProto(const Features& features);

  const FeatureLayout& layout() const { return layout_; }

  // Returns each feature's field. They must not be used if an error was added to `errors`. The
  // features whose indices are in `unfetched` are not read: they are encoded as missing, unflagged.
  std::vector<FieldValues> ReadFields(const Frame& frame, std::span<const size_t> unfetched,
                                      CellErrorCollector& errors) const;

  // Encodes flags.size() rows of `fields`, from `first` on, and adds their v1::Flag bits to
  // `flags`.
  EncodedRows EncodeRows(std::span<const FieldValues> fields, size_t first,
                         std::span<uint32_t> flags) const;

  // As EncodeRows, for feature `f` only. Its categorical column in `rows` must be zeroed.
  void EncodeFeature(size_t f, const FieldValues& field, size_t first, std::span<uint32_t> flags,
                     EncodedRows& rows) const;

  // The encoding of feature `index`, which must be numeric or text respectively.
  const NumberMap& map(size_t index) const { return std::get<NumberMap>(readers_[index]); }
  const Vocabulary& vocabulary(size_t index) const { return std::get<Vocabulary>(readers_[index]); }

  // Whether any feature of `row` has a number, a level seen in training, or text.
  bool HasUsableValue(std::span<const FieldValues> fields, size_t row) const;

 private:
  absl::Status AddFeature(const v1::Feature& serialized);

  FeatureLayout layout_;
  std::vector<std::variant<NumberMap, LevelIndex, Vocabulary>> readers_;
};

}  // namespace minrisk
