#include "server/store/drift_records.h"

#include <algorithm>
#include <functional>

#include "minrisk/v1/table.pb.h"

namespace minrisk::server {
namespace {

std::string SerializeDriftCounts(std::span<const double> counts) {
  v1::Numbers numbers;
  numbers.mutable_values()->Add(counts.begin(), counts.end());
  return numbers.SerializeAsString();
}

// Adds the first column of each of `rows` to `counts`.
void AccumulateDriftCounts(const std::vector<ResultRow>& rows, std::span<double> counts) {
  for (const ResultRow& row : rows) {
    const auto stored = row.message<v1::Numbers>(0);
    if (stored.values_size() != std::ssize(counts)) throw CorruptRecordError();
    std::ranges::transform(counts, stored.values(), counts.begin(), std::plus());
  }
}

}  // namespace

// Records with a `writer` are from registry schema 1.
void AddDriftCounts(Transaction& transaction, const VersionId& version, int64_t hour,
                    int64_t row_count, std::span<const double> counts) {
  std::vector<double> totals(counts.begin(), counts.end());
  AccumulateDriftCounts(transaction.ExecuteStatement(
                            "SELECT counts FROM drift_counts"
                            " WHERE model = $1 AND number = $2 AND hour = $3 AND writer = ''",
                            {version.model, version.number, hour}),
                        totals);
  transaction.ExecuteStatement(
      "INSERT INTO drift_counts VALUES ($1, $2, $3, '', $4, $5)"
      " ON CONFLICT (model, number, hour, writer)"
      " DO UPDATE SET row_count = drift_counts.row_count + $4, counts = $5",
      {version.model, version.number, hour, row_count, Blob{SerializeDriftCounts(totals)}});
}

void SumPendingDriftCounts(Transaction& transaction, const VersionId& version,
                           const std::string& caller, std::span<double> counts) {
  AccumulateDriftCounts(
      transaction.ExecuteStatement("SELECT counts FROM pending_drift_counts"
                                   " WHERE model = $1 AND number = $2 AND caller = $3",
                                   {version.model, version.number, caller}),
      counts);
}

void PutPendingDriftCounts(Transaction& transaction, const VersionId& version,
                           const std::string& caller, int64_t hour,
                           std::span<const double> counts) {
  transaction.ExecuteStatement(
      "INSERT INTO pending_drift_counts VALUES ($1, $2, $3, $4, $5)"
      " ON CONFLICT (model, number, caller) DO UPDATE SET hour = $4, counts = $5",
      {version.model, version.number, caller, hour, Blob{SerializeDriftCounts(counts)}});
}

void EraseDriftCountsBefore(Transaction& transaction, int64_t hour) {
  transaction.ExecuteStatement("DELETE FROM drift_counts WHERE hour < $1", {hour});
  transaction.ExecuteStatement("DELETE FROM pending_drift_counts WHERE hour < $1", {hour});
}

std::vector<VersionId> ListCountedVersions(Transaction& transaction) {
  std::vector<VersionId> versions;
  for (const ResultRow& row :
       transaction.ExecuteStatement("SELECT DISTINCT model, number FROM drift_counts", {})) {
    versions.push_back({.model = row.text(0), .number = row.integer(1)});
  }
  return versions;
}

int64_t FindWindowStartHour(Transaction& transaction, const VersionId& version, int64_t rows) {
  return transaction
      .QueryInteger(
          "SELECT hour FROM (SELECT hour, SUM(row_count) OVER (ORDER BY hour DESC) AS since"
          " FROM drift_counts WHERE model = $1 AND number = $2) AS sums"
          " WHERE since >= $3 ORDER BY hour DESC LIMIT 1",
          {version.model, version.number, rows})
      .value_or(0);
}

void SumDriftCounts(Transaction& transaction, const VersionId& version, int64_t hour,
                    std::span<double> counts) {
  AccumulateDriftCounts(
      transaction.ExecuteStatement(
          "SELECT counts FROM drift_counts WHERE model = $1 AND number = $2 AND hour >= $3",
          {version.model, version.number, hour}),
      counts);
}

}  // namespace minrisk::server
