// The counts of decided rows from which drift is computed, by version and by hour since 1970.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "server/store/database.h"

namespace minrisk::server {

struct VersionId {
  std::string model;
  int64_t number = 0;
};

// `counts` has the layout that DriftBins defines.

// Adds `counts` to those of `hour`, which reports read. `row_count` is the number of rows that
// they add to the bins. The version must exist.
void AddDriftCounts(Transaction& transaction, const VersionId& version, int64_t hour,
                    int64_t row_count, std::span<const double> counts);

// Adds the pending counts of `caller` (those too small to report) to `counts`.
void SumPendingDriftCounts(Transaction& transaction, const VersionId& version,
                           const std::string& caller, std::span<double> counts);
// Replaces the caller's pending counts. The version must exist.
void PutPendingDriftCounts(Transaction& transaction, const VersionId& version,
                           const std::string& caller, int64_t hour, std::span<const double> counts);

// Deletes pending counts too.
void EraseDriftCountsBefore(Transaction& transaction, int64_t hour);

std::vector<VersionId> ListCountedVersions(Transaction& transaction);

// Returns the latest hour since which at least `rows` rows were counted, or 0 if there is none.
int64_t FindWindowStartHour(Transaction& transaction, const VersionId& version, int64_t rows);

// Adds the counts from `hour` on to `counts`.
void SumDriftCounts(Transaction& transaction, const VersionId& version, int64_t hour,
                    std::span<double> counts);

}  // namespace minrisk::server
