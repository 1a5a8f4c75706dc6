#include "core/models/scorecard/tables.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace minrisk::scorecard {
namespace {

// In log-odds. By default, 0.035 is one point.
constexpr double kNegligibleEntry = 0.1;
constexpr double kNegligibleRms = 0.005;

// Rounds `value` to a multiple of 2^-36, so that sums of entries are exact, with no visible effect
// on a response. Rounding errors could otherwise break monotonicity where a sum is constant.
double RoundToGrid(double value) { return std::nearbyint(value * 0x1p36) * 0x1p-36; }

// Converts `entries` from a log-score per class to log-odds against the first class.
void ToLogOdds(google::protobuf::RepeatedField<double>& entries, int classes) {
  int size = 0;
  for (int entry = 0; entry < entries.size(); entry += classes) {
    const double first = entries[entry];
    for (int c = 1; c < classes; ++c) entries[size++] = entries[entry + c] - first;
  }
  entries.Truncate(size);
}

// The cells of one axis of a pair table, with cells of equal scores merged into groups.
struct CellGroups {
  // Per cell, without the unknown one.
  std::vector<int> group_of;
  // Per group, a representative cell and its fraction of the rows.
  std::vector<size_t> cells;
  std::vector<double> fractions;
};

// `equal(a, b)` returns whether two cells have equal scores. Numeric groups are contiguous bins.
template <typename Predicate>
CellGroups MergeCells(const FeatureBins& bins, const Predicate& equal) {
  CellGroups axis;
  for (size_t cell = 0; cell + 1 < bins.cells(); ++cell) {
    size_t group = axis.cells.size();
    if (bins.ordered == 0) {
      group = std::ranges::find_if(axis.cells, [&](size_t other) { return equal(other, cell); }) -
              axis.cells.begin();
    } else if (cell > 0 && cell < bins.ordered && equal(cell - 1, cell)) {
      --group;
    }
    if (group == axis.cells.size()) axis.cells.push_back(cell);
    axis.group_of.push_back(static_cast<int>(group));
  }
  axis.fractions.resize(axis.cells.size());
  for (size_t bin = 0; bin < bins.size(); ++bin) {
    axis.fractions[axis.group_of[bins.cell_of[bin]]] += bins.fractions[bin];
  }
  return axis;
}

// Entries of a serialized table, `stride` elements apart.
struct StridedEntries {
  double* first;
  size_t stride;

  // Subtracts the entries' mean, weighted by `fractions`, and returns it.
  double SubtractMean(std::span<const double> fractions) const {
    double mean = 0;
    for (size_t i = 0; i < fractions.size(); ++i) mean += fractions[i] * first[i * stride];
    mean = RoundToGrid(mean);
    for (size_t i = 0; i < fractions.size(); ++i) first[i * stride] -= mean;
    return mean;
  }
};

// Builds the serialized scorecard, but with a log-score for every class in each entry.
class TablePurifier {
 public:
  TablePurifier(const ScoreTables& tables, const BinnedSample& data)
      : data_(data), classes_(tables.intercept.size()) {
    for (size_t f = 0; f < data.features.size(); ++f)
      AddTable(data.features[f], tables.main_effects[f]);
    for (const auto& [pair, table] : tables.pairs) AddPair(pair, table);
    for (size_t c = 0; c < classes_; ++c) {
      double intercept = RoundToGrid(tables.intercept[c]);
      for (size_t f = 0; f < data.features.size(); ++f) {
        intercept += StridedEntries{GetMainEffectEntries(f) + c, classes_}.SubtractMean(
            data.features[f].fractions);
      }
      serialized_.add_intercept(intercept);
    }
  }

  v1::Scorecard TakeScorecard() && { return std::move(serialized_); }

 private:
  double* GetMainEffectEntries(size_t feature) {
    return serialized_.mutable_tables(static_cast<int>(feature))
        ->mutable_log_odds()
        ->mutable_data();
  }

  void AddTable(const FeatureBins& bins, const Columns<double>& table) {
    v1::FeatureTable& out = *serialized_.add_tables();
    out.mutable_edges()->Add(bins.edges.begin(), bins.edges.end());
    out.mutable_shares()->Add(bins.fractions.begin(), bins.fractions.end());
    for (size_t bin = 0; bin < bins.size(); ++bin) {
      for (size_t c = 0; c < classes_; ++c) out.add_log_odds(RoundToGrid(table[c][bin]));
    }
  }

  void AddPair(const FeaturePair& pair, const Columns<double>& table) {
    const size_t stride = data_.features[pair.second].cells();
    const CellGroups rows = MergeAlongFeature(table, pair.first, stride, pair.second, 1);
    const CellGroups columns = MergeAlongFeature(table, pair.second, 1, pair.first, stride);
    v1::PairTable& out = *serialized_.add_pairs();
    for (const size_t row : rows.cells) {
      for (const size_t column : columns.cells) {
        for (size_t c = 0; c < classes_; ++c) {
          out.add_log_odds(RoundToGrid(table[c][row * stride + column]));
        }
      }
    }
    double* const entries = out.mutable_log_odds()->mutable_data();
    const size_t row_stride = columns.cells.size() * classes_;
    MoveMeans(pair.first, rows, row_stride, {entries, classes_}, columns.fractions);
    MoveMeans(pair.second, columns, classes_, {entries, row_stride}, rows.fractions);
    if (IsNegligible(entries, rows.fractions, columns.fractions)) {
      serialized_.mutable_pairs()->RemoveLast();
      return;
    }
    SerializeAxis(pair.first, rows, *out.mutable_rows());
    SerializeAxis(pair.second, columns, *out.mutable_columns());
  }

  // Whether the interaction that remains in a purified pair table is small enough to drop.
  bool IsNegligible(const double* entries, std::span<const double> row_fractions,
                    std::span<const double> column_fractions) const {
    double mean_square = 0;
    for (const double row_fraction : row_fractions) {
      for (const double column_fraction : column_fractions) {
        const auto [min_entry, max_entry] = std::minmax_element(entries, entries + classes_);
        const double effect = *max_entry - *min_entry;
        if (effect > kNegligibleEntry) return false;
        mean_square += row_fraction * column_fraction * effect * effect;
        entries += classes_;
      }
    }
    return mean_square < kNegligibleRms * kNegligibleRms;
  }

  // The strides are those of each feature's cells in `table`.
  CellGroups MergeAlongFeature(const Columns<double>& table, size_t feature, size_t stride,
                               size_t other, size_t other_stride) const {
    const size_t others = data_.features[other].cells() - 1;
    return MergeCells(data_.features[feature], [&](size_t a, size_t b) {
      for (size_t c = 0; c < table.count(); ++c) {
        for (size_t offset = 0; offset < others * other_stride; offset += other_stride) {
          if (table[c][offset + a * stride] != table[c][offset + b * stride]) return false;
        }
      }
      return true;
    });
  }

  // Moves the mean of each group's entries to the main effect of `feature`. Consecutive groups are
  // `stride` apart.
  void MoveMeans(size_t feature, const CellGroups& axis, size_t stride, StridedEntries first,
                 std::span<const double> fractions) {
    const FeatureBins& bins = data_.features[feature];
    std::vector<double> means(axis.cells.size());
    for (size_t c = 0; c < classes_; ++c) {
      for (size_t group = 0; group < means.size(); ++group) {
        means[group] =
            StridedEntries{first.first + group * stride + c, first.stride}.SubtractMean(fractions);
      }
      for (size_t bin = 0; bin < bins.size(); ++bin) {
        GetMainEffectEntries(feature)[bin * classes_ + c] +=
            means[axis.group_of[bins.cell_of[bin]]];
      }
    }
  }

  void SerializeAxis(size_t feature, const CellGroups& axis, v1::PairAxis& out) const {
    const FeatureBins& bins = data_.features[feature];
    out.set_feature(data_.sample.layout.features[feature].name);
    for (size_t bin = 0; bin < bins.size(); ++bin) out.add_groups(axis.group_of[bins.cell_of[bin]]);
  }

  const BinnedSample& data_;
  size_t classes_;
  v1::Scorecard serialized_;
};

}  // namespace

ScoreTables::ScoreTables(const BinnedSample& data) : intercept(data.sample.class_count) {
  for (const FeatureBins& bins : data.features)
    main_effects.emplace_back(intercept.size(), bins.size() + 1);
}

v1::Scorecard SerializeTables(const ScoreTables& tables, const BinnedSample& data) {
  v1::Scorecard serialized = TablePurifier(tables, data).TakeScorecard();
  const auto classes = static_cast<int>(tables.intercept.size());
  ToLogOdds(*serialized.mutable_intercept(), classes);
  for (auto& table : *serialized.mutable_tables()) ToLogOdds(*table.mutable_log_odds(), classes);
  for (auto& table : *serialized.mutable_pairs()) ToLogOdds(*table.mutable_log_odds(), classes);
  return serialized;
}

}  // namespace minrisk::scorecard
