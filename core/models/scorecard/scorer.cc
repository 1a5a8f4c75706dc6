#include "core/models/scorecard/scorer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/base/checks.h"
#include "core/base/errors.h"
#include "core/base/spans.h"
#include "core/base/status_macros.h"
#include "core/kernels/elementwise.h"
#include "core/models/scorecard/lookup.h"
#include "core/schema/encoder.h"

namespace minrisk {
namespace {

using scorecard::BinIndex;
using scorecard::BinLookup;

// Sums of any number of entries stay finite.
constexpr double kMaxLogOdds = 1e100;

// The capacity of the stack buffer for bin lookups.
constexpr size_t kBufferBins = 16'384;
static_assert(kBufferBins >= kMaxFeatures);

absl::Status CheckEntries(absl::string_view field, std::span<const double> values, size_t count) {
  RETURN_IF_ERROR(CheckCount(field, values.size(), count));
  if (AreAllValuesFinite(values) && !HasValueOutside(values, -kMaxLogOdds, kMaxLogOdds)) {
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(CheckFinite(field, values, count));
  return InvalidArgumentError(field, " must lie within ", kMaxLogOdds, " of 0.");
}

absl::Status CheckEdges(std::span<const double> edges, const FeatureLayout::Feature& feature) {
  if (feature.numeric_index == FeatureLayout::kNone && !edges.empty()) {
    return InvalidArgumentError("edges are for numbers. Leave them out of a category's table.");
  }
  if (edges.size() > scorecard::kMaxEdges) {
    return InvalidArgumentError("edges has ", edges.size(), " entries, and the limit is ",
                                scorecard::kMaxEdges, ".");
  }
  RETURN_IF_ERROR(CheckFinite("edges", edges, edges.size()));
  if (std::ranges::adjacent_find(edges, std::greater_equal()) != edges.end()) {
    return InvalidArgumentError("edges must ascend, with no two equal.");
  }
  return absl::OkStatus();
}

// bins[f][i] is the bin of feature f in row i.
using BinsView = ColumnsView<const BinIndex>;

class ScorecardScorer final : public Scorer {
 public:
  absl::Status LoadFromProto(const v1::Scorecard& serialized, size_t classes,
                             const FeatureLayout& layout);

  void AddLogScores(const RowBlock& rows, ColumnsView<double> scores) const override {
    ForEachChunk(rows, [&](size_t first, const BinsView& bins) {
      for (size_t k = 0; k < intercept_.size(); ++k) {
        double* const out = scores[k + 1] + first;
        RescaleValues({out, bins.rows}, 1, intercept_[k]);
        for (size_t f = 0; f < tables_.size(); ++f)
          tables_[f].AddLogOdds(bins[f], bins.rows, k, out);
        for (const PairTable& pair : pairs_) pair.AddLogOdds(bins, k, out);
      }
    });
  }

  Columns<double> ComputeContributions(const RowBlock& rows, const FeatureLayout& /*layout*/,
                                       size_t classes) const override {
    Columns<double> contributions(tables_.size() * classes, rows.size());
    ForEachChunk(rows, [&](size_t first, const BinsView& bins) {
      for (size_t k = 0; k < intercept_.size(); ++k) {
        const auto get_column = [&](size_t feature) {
          return contributions[feature * classes + k + 1] + first;
        };
        for (const PairTable& pair : pairs_) {
          pair.AddLogOdds(bins, k, get_column(pair.rows.feature));
          pair.AddLogOdds(bins, k, get_column(pair.columns.feature));
        }
        for (size_t f = 0; f < tables_.size(); ++f) {
          RescaleValues({get_column(f), bins.rows}, 0.5, 0);
          tables_[f].AddLogOdds(bins[f], bins.rows, k, get_column(f));
        }
      }
    });
    return contributions;
  }

 private:
  // The log-odds of each class but the first, as concatenated tables. Here and in a PairTable, the
  // unknown bin has regular entries, which are 0.
  struct FeatureTable {
    BinLookup lookup;
    std::vector<double> log_odds;

    void AddLogOdds(const BinIndex* bins, size_t count, size_t k, double* out) const {
      const double* const entries = &log_odds[k * (lookup.size() + 1)];
      for (size_t i = 0; i < count; ++i) out[i] += entries[bins[i]];
    }
  };

  struct PairAxis {
    size_t feature = 0;
    size_t groups = 0;
    // Per bin, its offset in the entry index.
    std::vector<uint32_t> offsets;
  };

  struct PairTable {
    PairAxis rows;
    PairAxis columns;
    std::vector<double> log_odds;

    size_t entries() const { return (rows.groups + 1) * (columns.groups + 1); }

    void AddLogOdds(const BinsView& bins, size_t k, double* out) const {
      const double* const table = &log_odds[k * entries()];
      const BinIndex* const row = bins[rows.feature];
      const BinIndex* const column = bins[columns.feature];
      for (size_t i = 0; i < bins.rows; ++i) {
        out[i] += table[rows.offsets[row[i]] + columns.offsets[column[i]]];
      }
    }
  };

  using FeatureIndex = absl::flat_hash_map<absl::string_view, size_t>;

  absl::Status AddTable(const v1::FeatureTable& serialized, const FeatureLayout& layout);
  absl::Status AddPair(const v1::PairTable& serialized, const FeatureIndex& features);
  absl::Status LoadAxis(const v1::PairAxis& serialized, const FeatureIndex& features,
                        PairAxis& axis) const;

  // Calls visit(first, bins) for chunks of rows whose bins fit in the buffer.
  template <typename Visit>
  void ForEachChunk(const RowBlock& rows, const Visit& visit) const {
    std::array<BinIndex, kBufferBins> buffer;
    const size_t max_chunk_rows = kBufferBins / tables_.size();
    for (size_t first = 0; first < rows.size(); first += max_chunk_rows) {
      const size_t count = std::min(max_chunk_rows, rows.size() - first);
      for (size_t f = 0; f < tables_.size(); ++f) {
        tables_[f].lookup.FindBins(rows, first, {&buffer[f * count], count});
      }
      visit(first, BinsView{buffer.data(), count, tables_.size(), count});
    }
  }

  std::vector<double> intercept_;
  std::vector<FeatureTable> tables_;
  std::vector<PairTable> pairs_;
};

absl::Status ScorecardScorer::LoadFromProto(const v1::Scorecard& serialized, size_t classes,
                                            const FeatureLayout& layout) {
  RETURN_IF_ERROR(CheckEntries("intercept", AsSpan(serialized.intercept()), classes - 1));
  intercept_.assign(serialized.intercept().begin(), serialized.intercept().end());
  RETURN_IF_ERROR(CheckCount("tables", serialized.tables().size(), layout.features.size()));
  FeatureIndex features;
  for (const v1::FeatureTable& table : serialized.tables()) {
    const std::string& name = layout.features[tables_.size()].name;
    features[name] = tables_.size();
    RETURN_IF_ERROR(
        PrependLocation(absl::StrCat("the table of ", QuoteText(name)), AddTable(table, layout)));
  }
  for (int p = 0; p < serialized.pairs_size(); ++p) {
    RETURN_IF_ERROR(
        PrependLocation(absl::StrCat("pairs[", p, "]"), AddPair(serialized.pairs(p), features)));
  }
  return absl::OkStatus();
}

absl::Status ScorecardScorer::AddTable(const v1::FeatureTable& serialized,
                                       const FeatureLayout& layout) {
  const size_t feature = tables_.size();
  RETURN_IF_ERROR(CheckEdges(AsSpan(serialized.edges()), layout.features[feature]));
  FeatureTable table{BinLookup(layout, feature, AsSpan(serialized.edges())), {}};
  const size_t bins = table.lookup.size();
  const size_t width = intercept_.size();
  const std::span<const double> source_entries = AsSpan(serialized.log_odds());
  RETURN_IF_ERROR(CheckProbabilities("shares", AsSpan(serialized.shares()), bins));
  RETURN_IF_ERROR(CheckEntries("log_odds", source_entries, bins * width));
  table.log_odds.resize((bins + 1) * width);
  for (size_t bin = 0; bin < bins; ++bin) {
    for (size_t k = 0; k < width; ++k)
      table.log_odds[k * (bins + 1) + bin] = source_entries[bin * width + k];
  }
  tables_.push_back(std::move(table));
  return absl::OkStatus();
}

absl::Status ScorecardScorer::LoadAxis(const v1::PairAxis& serialized, const FeatureIndex& features,
                                       PairAxis& axis) const {
  const auto found = features.find(serialized.feature());
  if (found == features.end()) {
    return InvalidArgumentError("the model has no feature ", QuoteText(serialized.feature()), ".");
  }
  axis.feature = found->second;
  const size_t bins = tables_[axis.feature].lookup.size();
  RETURN_IF_ERROR(CheckCount("groups", serialized.groups().size(), bins));
  const auto [min_group, max_group] = std::ranges::minmax(AsSpan(serialized.groups()));
  if (min_group < 0 || std::cmp_greater_equal(max_group, bins)) {
    return InvalidArgumentError("groups must lie from 0 to ", bins - 1, ".");
  }
  axis.groups = static_cast<size_t>(max_group) + 1;
  axis.offsets.assign(serialized.groups().begin(), serialized.groups().end());
  axis.offsets.push_back(axis.groups);
  return absl::OkStatus();
}

absl::Status ScorecardScorer::AddPair(const v1::PairTable& serialized,
                                      const FeatureIndex& features) {
  PairTable pair;
  RETURN_IF_ERROR(PrependLocation("rows", LoadAxis(serialized.rows(), features, pair.rows)));
  RETURN_IF_ERROR(
      PrependLocation("columns", LoadAxis(serialized.columns(), features, pair.columns)));
  if (pair.rows.feature == pair.columns.feature) {
    return InvalidArgumentError(
        "rows and columns name the same feature. Use that feature's own table.");
  }
  const size_t width = intercept_.size();
  const size_t entries = pair.entries();
  const size_t stride = pair.columns.groups + 1;
  RETURN_IF_ERROR(CheckEntries("log_odds", AsSpan(serialized.log_odds()),
                               pair.rows.groups * pair.columns.groups * width));
  for (uint32_t& offset : pair.rows.offsets) offset *= stride;
  pair.log_odds.resize(entries * width);
  const double* source_entries = serialized.log_odds().data();
  for (size_t row = 0; row < pair.rows.groups; ++row) {
    for (size_t column = 0; column < pair.columns.groups; ++column) {
      double* const entry = &pair.log_odds[row * stride + column];
      for (size_t k = 0; k < width; ++k) entry[k * entries] = *source_entries++;
    }
  }
  pairs_.push_back(std::move(pair));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<const Scorer>> LoadScorecard(const v1::Scorecard& serialized,
                                                            size_t classes,
                                                            const FeatureLayout& layout) {
  auto scorer = std::make_unique<ScorecardScorer>();
  RETURN_IF_ERROR(PrependLocation("scorecard", scorer->LoadFromProto(serialized, classes, layout)));
  return scorer;
}

}  // namespace minrisk
