#include "server/store/postgres_values.h"

#include <endian.h>

#include <cstdint>
#include <stdexcept>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "utf8proc.h"

namespace minrisk::server {
namespace {

constexpr int kBinary = 1;

// Type OIDs from the pg_type catalog.
constexpr Oid kBytea = 17;
constexpr Oid kBigint = 20;
constexpr Oid kInteger = 23;
constexpr Oid kText = 25;
constexpr Oid kVoid = 2278;

// PostgreSQL's TEXT allows neither NUL nor invalid UTF-8. Such a byte, or kEscape itself, is stored
// as kEscape and two hexadecimal digits, which preserves the sort order of valid strings.
constexpr char kEscape = '\1';

std::string UnescapePostgresText(absl::string_view text) {
  std::string plain;
  for (size_t offset = text.find(kEscape); offset != absl::string_view::npos;
       offset = text.find(kEscape)) {
    int byte = 0;
    if (offset + 3 > text.size() || !absl::SimpleHexAtoi(text.substr(offset + 1, 2), &byte)) {
      throw CorruptRecordError();
    }
    plain.append(text.data(), offset).push_back(static_cast<char>(byte));
    text.remove_prefix(offset + 3);
  }
  return plain.append(text.data(), text.size());
}

int64_t DecodeBigEndian(absl::string_view bytes) {
  int64_t value = (bytes.front() & 0x80) != 0 ? -1 : 0;
  for (const unsigned char byte : bytes) value = (value << 8) | byte;
  return value;
}

std::string DecodeValue(Oid type, absl::string_view bytes) {
  if (bytes.empty()) return "";
  switch (type) {
    case kBigint:
    case kInteger:
      return absl::StrCat(DecodeBigEndian(bytes));
    case kText:
      return UnescapePostgresText(bytes);
    case kBytea:
    case kVoid:
      return std::string(bytes);
    default:
      throw std::logic_error("a query returned a column that is not BIGINT, TEXT or BLOB");
  }
}

}  // namespace

std::string EscapePostgresText(absl::string_view text) {
  std::string escaped;
  while (!text.empty()) {
    utf8proc_int32_t code_point = 0;
    const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                         std::ssize(text), &code_point);
    const bool plain = length > 0 && code_point > kEscape;
    const absl::string_view next = text.substr(0, plain ? length : 1);
    if (plain) {
      absl::StrAppend(&escaped, next);
    } else {
      escaped += kEscape + absl::BytesToHexString(next);
    }
    text.remove_prefix(next.size());
  }
  return escaped;
}

PostgresParameters::PostgresParameters(std::span<const Transaction::SqlParameter> parameters) {
  encoded_.reserve(parameters.size());  // Reallocation would invalidate values_.
  for (const Transaction::SqlParameter& parameter : parameters) {
    if (const auto* number = std::get_if<int64_t>(&parameter)) {
      const uint64_t bytes = htobe64(*number);
      AddValue(kBigint, encoded_.emplace_back(reinterpret_cast<const char*>(&bytes), sizeof bytes));
    } else if (const auto* blob = std::get_if<Blob>(&parameter)) {
      AddValue(kBytea, blob->bytes);
    } else {
      AddValue(kText,
               encoded_.emplace_back(EscapePostgresText(std::get<absl::string_view>(parameter))));
    }
  }
}

void PostgresParameters::AddValue(Oid type, absl::string_view bytes) {
  types_.push_back(type);
  values_.push_back(bytes.empty() ? "" : bytes.data());  // A null pointer would mean NULL.
  lengths_.push_back(static_cast<int>(bytes.size()));
}

int PostgresParameters::SendPrepare(PGconn* connection, const std::string& name,
                                    const std::string& sql) const {
  return PQsendPrepare(connection, name.c_str(), sql.c_str(), static_cast<int>(types_.size()),
                       types_.data());
}

int PostgresParameters::SendQueryPrepared(PGconn* connection, const std::string& name) const {
  const std::vector<int> formats(values_.size(), kBinary);
  return PQsendQueryPrepared(connection, name.c_str(), static_cast<int>(values_.size()),
                             values_.data(), lengths_.data(), formats.data(), kBinary);
}

void AppendRows(const PGresult& result, std::vector<ResultRow>& rows) {
  for (int row = 0; row < PQntuples(&result); ++row) {
    std::vector<std::string> cells;
    cells.reserve(PQnfields(&result));
    for (int column = 0; column < PQnfields(&result); ++column) {
      const absl::string_view bytes(PQgetvalue(&result, row, column),
                                    PQgetlength(&result, row, column));
      cells.push_back(DecodeValue(PQftype(&result, column), bytes));
    }
    rows.emplace_back(std::move(cells));
  }
}

}  // namespace minrisk::server
