#include "server/store/postgres_staging.h"

#include <bit>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "server/store/postgres_values.h"

namespace minrisk::server {
namespace {

// The signature, flags and extension length of COPY's binary format.
constexpr absl::string_view kCopyHeader("PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0", 19);

template <typename Integer>
void AppendBigEndian(std::string& data, Integer value) {
  if constexpr (std::endian::native == std::endian::little) value = std::byteswap(value);
  data.append(reinterpret_cast<const char*>(&value), sizeof value);
}

// A row is its field count, and then each field's length and bytes.
void AppendCopyRow(std::string& data, int64_t id, absl::string_view bytes) {
  AppendBigEndian(data, int16_t{2});
  AppendBigEndian(data, int32_t{sizeof id});
  AppendBigEndian(data, id);
  AppendBigEndian(data, static_cast<int32_t>(bytes.size()));
  data.append(bytes.data(), bytes.size());
}

std::string ReplacePlaceholders(const std::string& sql,
                                std::span<const Transaction::SqlParameter> parameters) {
  // The longest match wins, so listing the integers too keeps $1 from matching in $10.
  std::vector<std::pair<std::string, std::string>> replacements;
  for (const Transaction::SqlParameter& parameter : parameters) {
    const std::string placeholder = absl::StrCat("$", replacements.size() + 1);
    const char* value =
        std::holds_alternative<Blob>(parameter) ? "bytes" : "convert_from(bytes, 'UTF8')";
    replacements.emplace_back(
        placeholder,
        std::holds_alternative<int64_t>(parameter)
            ? placeholder
            : absl::StrCat("(SELECT ", value,
                           " FROM pg_temp.staged_parameters WHERE id = ", placeholder, ")"));
  }
  return absl::StrReplaceAll(sql, replacements);
}

}  // namespace

StagedStatement StageParameters(const std::string& sql,
                                std::span<const std::vector<Transaction::SqlParameter>> parameters,
                                int64_t& last_id) {
  StagedStatement staged{.copy_data = std::string(kCopyHeader),
                         .sql = ReplacePlaceholders(sql, parameters.front()),
                         .parameters = {parameters.begin(), parameters.end()}};
  for (std::vector<Transaction::SqlParameter>& run : staged.parameters) {
    for (Transaction::SqlParameter& parameter : run) {
      if (std::holds_alternative<int64_t>(parameter)) continue;
      if (const auto* blob = std::get_if<Blob>(&parameter)) {
        AppendCopyRow(staged.copy_data, ++last_id, blob->bytes);
      } else {
        AppendCopyRow(staged.copy_data, ++last_id,
                      EscapePostgresText(std::get<absl::string_view>(parameter)));
      }
      parameter = last_id;
    }
  }
  AppendBigEndian(staged.copy_data, int16_t{-1});
  return staged;
}

}  // namespace minrisk::server
