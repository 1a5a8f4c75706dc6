#include "server/monitoring/drift_count_store.h"

#include <algorithm>
#include <chrono>
#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "server/base/errors.h"
#include "server/base/periodic.h"
#include "server/store/drift_records.h"
#include "server/store/model_records.h"

namespace minrisk::server {
namespace {

constexpr std::chrono::seconds kSaveInterval(3);

// Moves from `pending` to `released` the total row count, and the bins of each quantity that has
// kMinRowsPerRelease rows. A feature has fewer rows than the others if it was unfetched. Returns
// the maximum number of rows released for a quantity.
int64_t ReleaseCounts(const DriftBins& bins, std::span<double> pending,
                      std::span<double> released) {
  released[DriftBins::kRowCountIndex] = std::exchange(pending[DriftBins::kRowCountIndex], 0);
  double max_row_count = 0;
  const auto release_quantity = [&](const std::optional<Binning>& binning) {
    if (!binning) return;
    const std::span<double> counts = pending.subspan(binning->offset, binning->bins.size());
    const double row_count = std::ranges::fold_left(counts, 0.0, std::plus());
    if (row_count < kMinRowsPerRelease) return;
    std::ranges::swap_ranges(counts, released.subspan(binning->offset, counts.size()));
    max_row_count = std::max(max_row_count, row_count);
  };
  release_quantity(bins.score());
  std::ranges::for_each(bins.features(), release_quantity);
  return static_cast<int64_t>(max_row_count);
}

}  // namespace

int64_t GetCurrentHour() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::floor<std::chrono::hours>(now).count();
}

// The counts of one version and one caller.
struct DriftCountStore::VersionCounts {
  // Moves the counter's counts to `unsaved_counts`.
  void DrainCounter() {
    if (!counter) return;
    std::vector<double> counts = counter->DrainCounts();
    if (std::ranges::max(counts) == 0) return;
    std::ranges::transform(counts, unsaved_counts, counts.begin(), std::plus());
    unsaved_counts = std::move(counts);
  }

  // Adds `unsaved_counts` to the stored counts, unless the version has been deleted.
  void WriteCounts(Transaction& transaction, int64_t hour) const {
    if (!ModelRecords(transaction, version.model).HasVersion(version.number)) return;
    std::vector<double> pending = unsaved_counts;
    SumPendingDriftCounts(transaction, version, caller, pending);
    std::vector<double> released(pending.size());
    const int64_t row_count = ReleaseCounts(counter->bins(), pending, released);
    AddDriftCounts(transaction, version, hour, row_count, released);
    PutPendingDriftCounts(transaction, version, caller, hour, pending);
  }

  VersionId version;
  std::string caller;
  std::optional<DriftCounter> counter;
  std::vector<double> unsaved_counts;  // Empty if there are none.
};

DriftCountStore::DriftCountStore(Database& database)
    : database_(database),
      save_thread_(StartPeriodicThread(kSaveInterval, [this] { PersistCounts().IgnoreError(); })) {}

DriftCountStore::~DriftCountStore() {
  save_thread_ = {};
  PersistCounts().IgnoreError();
}

DriftCounter* DriftCountStore::GetCounter(const ResolvedVersion& version,
                                          const std::shared_ptr<const Model>& model,
                                          const std::string& caller) {
  std::optional<DriftCounter>& counter = FindOrCreateCounts(version, model, caller).counter;
  return counter ? &*counter : nullptr;
}

DriftCountStore::VersionCounts& DriftCountStore::FindOrCreateCounts(
    const ResolvedVersion& version, const std::shared_ptr<const Model>& model,
    const std::string& caller) {
  const std::shared_ptr<const CountsByModel> snapshot = entries_.GetValue();
  if (const auto by_caller = snapshot->find(model); by_caller != snapshot->end()) {
    const auto found = by_caller->second.find(caller);
    if (found != by_caller->second.end()) return *found->second;
  }

  const auto new_entry = std::make_shared<VersionCounts>();
  new_entry->version = {.model = std::string(version.model), .number = version.number};
  new_entry->caller = caller;
  if (auto bins = DriftBins::FromMetadata(model->metadata()); bins.ok()) {
    new_entry->counter.emplace(*std::move(bins));
  }
  const std::scoped_lock lock(entries_mutex_);
  CountsByModel entries = *entries_.GetValue();
  VersionCounts& entry = *entries[model].try_emplace(caller, new_entry).first->second;
  entries_.SetValue(std::move(entries));
  return entry;
}

absl::Status DriftCountStore::PersistCounts() {
  return CatchExceptions([&] {
    const std::scoped_lock lock(save_mutex_);
    std::vector<std::weak_ptr<const Model>> expired_models;
    // Before the snapshot below, so that no count or caller of these models can follow it.
    for (const auto previous = entries_.GetValue(); const auto& [model, by_caller] : *previous) {
      if (model.expired()) expired_models.push_back(model);
    }
    const std::shared_ptr<const CountsByModel> entries = entries_.GetValue();
    std::vector<VersionCounts*> unsaved;
    for (const auto& [model, by_caller] : *entries) {
      for (const auto& [caller, entry] : by_caller) {
        entry->DrainCounter();
        if (!entry->unsaved_counts.empty()) unsaved.push_back(entry.get());
      }
    }
    if (!unsaved.empty()) RETURN_IF_ERROR(SaveCounts(unsaved));
    if (!expired_models.empty()) RemoveModels(expired_models);
    return absl::OkStatus();
  });
}

absl::Status DriftCountStore::SaveCounts(const std::vector<VersionCounts*>& entries) {
  const int64_t hour = GetCurrentHour();
  bool commit_attempted = false;
  absl::Status status = database_.RunWriteTransaction([&](Transaction& transaction) {
    EraseDriftCountsBefore(transaction, hour + 1 - kDriftRetentionHours);
    for (const VersionCounts* entry : entries) entry->WriteCounts(transaction, hour);
    commit_attempted = true;
  });
  // A commit that fails with MakeUnavailableFailure may have succeeded, and no row may be counted
  // twice.
  if (status.ok() || (commit_attempted && absl::IsUnavailable(status))) {
    for (VersionCounts* entry : entries) entry->unsaved_counts.clear();
  }
  return status;
}

void DriftCountStore::RemoveModels(const std::vector<std::weak_ptr<const Model>>& models) {
  const std::scoped_lock lock(entries_mutex_);
  CountsByModel entries = *entries_.GetValue();
  for (const auto& model : models) entries.erase(model);
  entries_.SetValue(std::move(entries));
}

}  // namespace minrisk::server
