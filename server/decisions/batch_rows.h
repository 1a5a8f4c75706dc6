// Converts between a batch and its serialized form in the decision log: a header, and one record
// per row. See proto/storage/v1/logged_batch.proto.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "minrisk/v1/inference.pb.h"
#include "server/store/decision_records.h"
#include "storage/v1/logged_batch.pb.h"

namespace minrisk::server {

// Borrows its arguments. The request's table must have passed CountRows.
class BatchEncoder {
 public:
  // `response` is null if the request failed, and is only to be looked up.
  BatchEncoder(const v1::DecideBatchRequest& request, const v1::DecideBatchResponse* response);

  std::string EncodeHeader() const;
  // Sets the request and the response of `stored`.
  void EncodeRow(int row_index, StoredDecision& stored) const;

 private:
  const v1::DecideBatchRequest& request_;
  const v1::DecideBatchResponse* response_;
  std::vector<const v1::Column*> sorted_columns_;
};

// Decodes the rows of one batch, in either stored format. All members throw CorruptRecordError if a
// record is malformed or is not of this batch.
class BatchDecoder {
 public:
  // `header` is the record at position 0.
  explicit BatchDecoder(const StoredDecision& header);

  // A row's request as if it had been sent alone, without the request id.
  v1::DecideRequest DecodeRequest(const StoredDecision& row) const;
  v1::DecideResponse DecodeResponse(const StoredDecision& row) const;

  // The response to the whole batch, with an entry of reasons per row and without decision ids.
  v1::DecideBatchResponse DecodeBatchResponse(std::span<const StoredDecision> rows) const;

  // Whether `rows` of this batch and `other_rows` of `other` hold equal requests.
  bool HasEqualRequests(std::span<const StoredDecision> rows, const BatchDecoder& other,
                        std::span<const StoredDecision> other_rows) const;

 private:
  // False for a batch that was stored under registry schema 1, whose rows are whole messages.
  bool is_compact() const { return header_.has_request(); }

  storage::v1::BatchHeader header_;
};

}  // namespace minrisk::server
