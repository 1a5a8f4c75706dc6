#include "core/schema/encoder.h"

#include <algorithm>
#include <cmath>

#include "core/base/checks.h"
#include "core/base/status_macros.h"
#include "core/schema/units.h"
#include "minrisk/v1/inference.pb.h"

namespace minrisk {
namespace {

// `missing_level` is kUnknownLevel if missing values are not evidence.
void EncodeLevels(std::span<const double> values, int32_t missing_level, int32_t* out,
                  std::span<uint32_t> flags) {
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::isnan(values[i])) {
      out[i] = missing_level;
    } else if (values[i] == LevelIndex::kUnseen) {
      out[i] = kUnknownLevel;
      flags[i] |= v1::FLAG_UNSEEN_CATEGORY;
    } else {
      out[i] = static_cast<int32_t>(values[i]);
    }
  }
}

void FlagMissingValues(std::span<const double> values, std::span<uint32_t> flags) {
  for (size_t i = 0; i < values.size(); ++i) {
    flags[i] |= static_cast<uint32_t>(std::isnan(values[i])) * v1::FLAG_MISSING_VALUE;
  }
}

void FlagLevel(std::span<const double> values, int level, std::span<uint32_t> flags) {
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] == level) flags[i] |= v1::FLAG_UNSEEN_CATEGORY;
  }
}

// Returns LevelIndex::kUnseen if `category` has no pooled level.
absl::StatusOr<int32_t> FindPooledLevel(const v1::CategoryFeature& category) {
  if (category.pooled_level().empty() && !category.flag_pooled_level()) return LevelIndex::kUnseen;
  const auto found = std::ranges::find(category.levels(), category.pooled_level());
  if (found != category.levels().end()) {
    return static_cast<int32_t>(found - category.levels().begin());
  }
  return InvalidArgumentError("pooled_level is ", QuoteText(category.pooled_level()),
                              ", which is not in levels. Add it there, or remove pooled_level and "
                              "flag_pooled_level.");
}

TextColumn EncodeTexts(std::span<const double> values, const std::shared_ptr<const Corpus>& corpus,
                       std::span<uint32_t> flags) {
  TextColumn column{corpus, std::vector<int32_t>(values.size())};
  EncodeLevels(values, kUnknownLevel, column.texts.data(), flags);
  for (size_t i = 0; i < values.size(); ++i) {
    if (column.texts[i] != kUnknownLevel && (*corpus)[column.texts[i]].empty()) {
      flags[i] |= v1::FLAG_UNSEEN_CATEGORY;
    }
  }
  return column;
}

}  // namespace

std::vector<std::string> ListLevels(const v1::Feature& feature) {
  return {feature.category().levels().begin(), feature.category().levels().end()};
}

absl::StatusOr<Encoder> Encoder::LoadFromProto(const Features& features) {
  if (features.empty() || features.size() > kMaxFeatures) {
    return InvalidArgumentError("features has ", features.size(), " entries, and needs 1 to ",
                                kMaxFeatures, ".");
  }
  Encoder encoder;
  std::vector<std::string> names;
  for (const v1::Feature& feature : features) {
    RETURN_IF_ERROR(PrependLocation(absl::StrCat("feature ", QuoteText(feature.name())),
                                    encoder.AddFeature(feature)));
    names.push_back(feature.name());
  }
  RETURN_IF_ERROR(CheckNames("features", names));
  return encoder;
}

absl::Status Encoder::AddFeature(const v1::Feature& serialized) {
  FeatureLayout::Feature& feature = layout_.features.emplace_back();
  feature.name = serialized.name();
  feature.missing_is_evidence = serialized.missing_is_evidence();
  RETURN_IF_ERROR(CheckUnit(serialized.unit()));
  if (serialized.has_text()) {
    const std::vector<std::string> words(serialized.text().words().begin(),
                                         serialized.text().words().end());
    if (words.empty() || words.size() > kMaxWords || feature.missing_is_evidence) {
      return InvalidArgumentError("text needs 1 to ", kMaxWords,
                                  " words, and cannot set missing_is_evidence.");
    }
    feature.text_index = static_cast<int>(layout_.vocabulary_sizes.size());
    layout_.vocabulary_sizes.push_back(static_cast<int>(words.size()));
    readers_.emplace_back(Vocabulary(words));
    return CheckNames("words", words);
  }
  int levels = 1;
  if (serialized.has_number()) {
    ASSIGN_OR_RETURN(NumberMap map, NumberMap::LoadFromProto(serialized.number()));
    readers_.emplace_back(std::move(map));
    feature.numeric_index = static_cast<int>(layout_.numeric_count++);
    if (!feature.missing_is_evidence) return absl::OkStatus();
  } else {
    levels = serialized.category().levels_size();
    if (levels == 0 || levels > kMaxLevels) {
      return InvalidArgumentError(R"(specify "number", "text", or "category" with 1 to )",
                                  kMaxLevels, " levels.");
    }
    const std::vector<std::string> names = ListLevels(serialized);
    RETURN_IF_ERROR(CheckNames("levels", names));
    ASSIGN_OR_RETURN(const int32_t pooled_level, FindPooledLevel(serialized.category()));
    if (serialized.category().flag_pooled_level()) feature.flagged_level = pooled_level;
    readers_.emplace_back(LevelIndex(names, pooled_level));
  }
  feature.categorical_index = static_cast<int>(layout_.level_counts.size());
  layout_.level_counts.push_back(levels + (feature.missing_is_evidence ? 1 : 0));
  return absl::OkStatus();
}

std::vector<FieldValues> Encoder::ReadFields(const Frame& frame, std::span<const size_t> unfetched,
                                             CellErrorCollector& errors) const {
  std::vector<FieldValues> fields;
  fields.reserve(readers_.size());
  for (size_t f = 0; f < readers_.size(); ++f) {
    const std::string& name = layout_.features[f].name;
    if (std::ranges::contains(unfetched, f)) {
      fields.emplace_back();
    } else if (const auto* words = std::get_if<Vocabulary>(&readers_[f])) {
      fields.push_back(ReadTextField(frame, name, *words, errors));
    } else {
      fields.push_back(ReadField(frame, name, std::get_if<LevelIndex>(&readers_[f]), errors));
    }
  }
  return fields;
}

EncodedRows Encoder::EncodeRows(std::span<const FieldValues> fields, size_t first,
                                std::span<uint32_t> flags) const {
  EncodedRows rows = EncodedRows::CreateUninitialized(layout_, flags.size());
  for (size_t f = 0; f < fields.size(); ++f) EncodeFeature(f, fields[f], first, flags, rows);
  return rows;
}

void Encoder::EncodeFeature(size_t f, const FieldValues& field, size_t first,
                            std::span<uint32_t> flags, EncodedRows& rows) const {
  const FeatureLayout::Feature& feature = layout_.features[f];
  if (field.is_unfetched()) {
    rows.MarkMissing(feature);
    return;
  }
  const std::span<const double> values(field.values() + first, flags.size());
  if (const auto* map = std::get_if<NumberMap>(&readers_[f])) {
    map->EncodeValues(values, rows.numbers[feature.numeric_index]);
    if (feature.missing_is_evidence && !field.is_complete()) {
      std::ranges::transform(values, rows.categories[feature.categorical_index],
                             [](double x) { return std::isnan(x) ? 1 : 0; });
    }
  } else if (feature.text_index != FeatureLayout::kNone) {
    rows.texts[feature.text_index] = EncodeTexts(values, field.corpus(), flags);
  } else {
    const int32_t missing_level = feature.missing_is_evidence
                                      ? layout_.level_counts[feature.categorical_index] - 1
                                      : kUnknownLevel;
    EncodeLevels(values, missing_level, rows.categories[feature.categorical_index], flags);
    if (feature.flagged_level != FeatureLayout::kNone)
      FlagLevel(values, feature.flagged_level, flags);
  }
  if (!feature.missing_is_evidence && !field.is_complete()) FlagMissingValues(values, flags);
}

bool Encoder::HasUsableValue(std::span<const FieldValues> fields, size_t row) const {
  for (size_t f = 0; f < fields.size(); ++f) {
    if (fields[f].is_unfetched()) continue;
    const double value = fields[f].values()[row];
    if (std::holds_alternative<NumberMap>(readers_[f]) ? !std::isnan(value) : value >= 0) {
      return true;
    }
  }
  return false;
}

}  // namespace minrisk
