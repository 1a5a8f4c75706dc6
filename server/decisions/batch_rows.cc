#include "server/decisions/batch_rows.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <utility>

#include "absl/algorithm/container.h"
#include "server/base/protos.h"
#include "server/store/database.h"

namespace minrisk::server {
namespace {

using Columns = google::protobuf::RepeatedPtrField<v1::Column>;
using Doubles = google::protobuf::RepeatedField<double>;
using NumbersByName = google::protobuf::Map<std::string, double>;

// Copies the fields that do not depend on the rows, except the request id.
template <typename Request>
void CopyRequestOptions(const v1::DecideBatchRequest& source, Request& target) {
  target.set_model(source.model());
  *target.mutable_priors() = source.priors();
  if (source.has_policy()) target.set_policy(source.policy());
  if (source.has_losses()) *target.mutable_losses() = source.losses();
  target.set_unmonitored(source.unmonitored());
  target.set_with_reasons(source.with_reasons());
  *target.mutable_unfetched() = source.unfetched();
}

void EncodeCell(const v1::Column& column, int row_index, storage::v1::RowRequest& cells) {
  if (column.has_numbers()) {
    // One bit pattern for every NaN, so that equal requests have equal bytes.
    const double value = column.numbers().values(row_index);
    cells.add_numbers(std::isnan(value) ? std::numeric_limits<double>::quiet_NaN() : value);
  } else if (const int32_t code = column.texts().codes(row_index); code >= 0) {
    cells.add_texts(column.texts().dictionary(code));
  } else {
    cells.add_missing_text_indexes(cells.texts_size());
    cells.add_texts();
  }
}

void DecodeCells(const Columns& columns, const storage::v1::RowRequest& cells,
                 google::protobuf::Struct& row) {
  if (cells.numbers_size() != absl::c_count_if(columns, std::mem_fn(&v1::Column::has_numbers)) ||
      cells.numbers_size() + cells.texts_size() != columns.size()) {
    throw CorruptRecordError();
  }
  int number_index = 0;
  int text_index = 0;
  for (const v1::Column& column : columns) {
    google::protobuf::Value& value = (*row.mutable_fields())[column.name()];
    value.set_null_value(google::protobuf::NULL_VALUE);
    if (column.has_numbers()) {
      const double number = cells.numbers(number_index++);
      if (!std::isnan(number)) value.set_number_value(number);
    } else if (const int index = text_index++;
               !absl::c_binary_search(cells.missing_text_indexes(), index)) {
      value.set_string_value(cells.texts(index));
    }
  }
}

void EncodeNumbers(const Columns& columns, int row_index, Doubles& values) {
  values.Reserve(columns.size());
  for (const v1::Column& column : columns) values.Add(column.numbers().values(row_index));
}

void DecodeNumbers(const Columns& columns, const Doubles& values, NumbersByName& numbers) {
  if (values.size() != columns.size()) throw CorruptRecordError();
  for (int i = 0; i < values.size(); ++i) numbers[columns[i].name()] = values[i];
}

storage::v1::RowResponse EncodeRowResponse(const v1::DecideBatchResponse& batch, int row_index) {
  storage::v1::RowResponse encoded;
  EncodeNumbers(batch.risks(), row_index, *encoded.mutable_risks());
  EncodeNumbers(batch.posterior(), row_index, *encoded.mutable_posterior());
  v1::DecideResponse& response = *encoded.mutable_response();
  response.set_action(batch.actions().dictionary(batch.actions().codes(row_index)));
  for (uint32_t flag = 1; flag <= v1::Flag_MAX; flag <<= 1U) {
    if ((batch.flags(row_index) & flag) != 0) response.add_flags(static_cast<v1::Flag>(flag));
  }
  response.set_model_version(batch.model_version());
  response.set_policy_revision(batch.policy_revision());
  if (!batch.scores().empty()) response.set_score(batch.scores(row_index));
  if (!batch.novelties().empty()) response.set_novelty(batch.novelties(row_index));
  if (!batch.reasons().empty()) *response.mutable_reasons() = batch.reasons(row_index).reasons();
  for (const v1::BatchAdvice& batch_advice : batch.advice()) {
    v1::Advice& advice = *response.add_advice();
    advice.set_source(batch_advice.source());
    advice.set_value(batch_advice.values(row_index));
    advice.set_price(batch_advice.price());
    advice.set_buy(batch_advice.buy(row_index));
  }
  return encoded;
}

v1::DecideBatchResponse CopyWithoutRows(const v1::DecideBatchResponse& batch) {
  v1::DecideBatchResponse empty;
  *empty.mutable_actions()->mutable_dictionary() = batch.actions().dictionary();
  const auto copy_column_names = [](const Columns& from, Columns& to) {
    for (const v1::Column& column : from) {
      v1::Column& copy = *to.Add();
      copy.set_name(column.name());
      copy.mutable_numbers();
    }
  };
  copy_column_names(batch.risks(), *empty.mutable_risks());
  copy_column_names(batch.posterior(), *empty.mutable_posterior());
  empty.set_model_version(batch.model_version());
  empty.set_policy_revision(batch.policy_revision());
  for (const v1::BatchAdvice& batch_advice : batch.advice()) {
    v1::BatchAdvice& advice = *empty.add_advice();
    advice.set_source(batch_advice.source());
    advice.set_price(batch_advice.price());
  }
  return empty;
}

void AppendNumbers(const NumbersByName& numbers, Columns& columns) {
  for (v1::Column& column : columns) {
    const auto found = numbers.find(column.name());
    if (found == numbers.end()) throw CorruptRecordError();
    column.mutable_numbers()->add_values(found->second);
  }
}

void AppendRow(const v1::DecideResponse& row, v1::DecideBatchResponse& batch) {
  const auto& actions = batch.actions().dictionary();
  const auto action = absl::c_find(actions, row.action());
  if (action == actions.end() || row.advice_size() != batch.advice_size())
    throw CorruptRecordError();
  batch.mutable_actions()->add_codes(static_cast<int32_t>(action - actions.begin()));
  AppendNumbers(row.risks(), *batch.mutable_risks());
  AppendNumbers(row.posterior(), *batch.mutable_posterior());
  uint32_t flags = 0;
  for (const uint32_t flag : row.flags()) flags |= flag;
  batch.add_flags(flags);
  if (row.has_score()) batch.add_scores(row.score());
  if (row.has_novelty()) batch.add_novelties(row.novelty());
  *batch.add_reasons()->mutable_reasons() = row.reasons();
  for (int i = 0; i < row.advice_size(); ++i) {
    batch.mutable_advice(i)->add_values(row.advice(i).value());
    batch.mutable_advice(i)->add_buy(row.advice(i).buy());
  }
}

}  // namespace

BatchEncoder::BatchEncoder(const v1::DecideBatchRequest& request,
                           const v1::DecideBatchResponse* response)
    : request_(request), response_(response) {
  for (const v1::Column& column : request.rows().columns()) sorted_columns_.push_back(&column);
  std::ranges::sort(sorted_columns_, {}, &v1::Column::name);
}

std::string BatchEncoder::EncodeHeader() const {
  storage::v1::BatchHeader header;
  CopyRequestOptions(request_, *header.mutable_request());
  for (const v1::Column* column : sorted_columns_) {
    v1::Column& empty_column = *header.mutable_request()->mutable_rows()->add_columns();
    empty_column.set_name(column->name());
    if (column->has_numbers()) empty_column.mutable_numbers();
  }
  if (response_ != nullptr) *header.mutable_response() = CopyWithoutRows(*response_);
  return header.SerializeAsString();
}

void BatchEncoder::EncodeRow(int row_index, StoredDecision& stored) const {
  storage::v1::RowRequest cells;
  for (const v1::Column* column : sorted_columns_) EncodeCell(*column, row_index, cells);
  stored.request = cells.SerializeAsString();
  if (response_ == nullptr) return;
  stored.response = EncodeRowResponse(*response_, row_index).SerializeAsString();
}

BatchDecoder::BatchDecoder(const StoredDecision& header)
    : header_(ParseRecord<storage::v1::BatchHeader>(header.response)) {
  if (!is_compact())
    *header_.mutable_response() = ParseRecord<v1::DecideBatchResponse>(header.response);
}

v1::DecideRequest BatchDecoder::DecodeRequest(const StoredDecision& row) const {
  if (!is_compact()) return ParseRecord<v1::DecideRequest>(row.request);
  v1::DecideRequest request;
  CopyRequestOptions(header_.request(), request);
  DecodeCells(header_.request().rows().columns(), ParseRecord<storage::v1::RowRequest>(row.request),
              *request.mutable_row());
  return request;
}

v1::DecideResponse BatchDecoder::DecodeResponse(const StoredDecision& row) const {
  if (!is_compact()) return ParseRecord<v1::DecideResponse>(row.response);
  auto encoded = ParseRecord<storage::v1::RowResponse>(row.response);
  v1::DecideResponse response = std::move(*encoded.mutable_response());
  DecodeNumbers(header_.response().risks(), encoded.risks(), *response.mutable_risks());
  DecodeNumbers(header_.response().posterior(), encoded.posterior(), *response.mutable_posterior());
  return response;
}

v1::DecideBatchResponse BatchDecoder::DecodeBatchResponse(
    std::span<const StoredDecision> rows) const {
  v1::DecideBatchResponse response = header_.response();
  for (const StoredDecision& row : rows) AppendRow(DecodeResponse(row), response);
  return response;
}

bool BatchDecoder::HasEqualRequests(std::span<const StoredDecision> rows, const BatchDecoder& other,
                                    std::span<const StoredDecision> other_rows) const {
  if (is_compact() && other.is_compact()) {
    return SerializeDeterministically(header_.request()) ==
               SerializeDeterministically(other.header_.request()) &&
           std::ranges::equal(rows, other_rows, {}, &StoredDecision::request,
                              &StoredDecision::request);
  }
  return std::ranges::equal(rows, other_rows,
                            [&](const StoredDecision& row, const StoredDecision& other_row) {
                              return SerializeDeterministically(DecodeRequest(row)) ==
                                     SerializeDeterministically(other.DecodeRequest(other_row));
                            });
}

}  // namespace minrisk::server
