// The raw (binary) encoding of tensor elements.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace minrisk::server {

static_assert(std::endian::native == std::endian::little, "raw tensors are not byte-swapped");

// `bytes` need not be aligned.
template <typename Element>
Element ReadRawElement(const char* bytes, size_t index) {
  Element element;
  std::memcpy(&element, bytes + index * sizeof element, sizeof element);
  return element;
}

// Consumes one BYTES element from the start of `raw`. Returns nullopt if it is truncated.
inline std::optional<absl::string_view> ConsumeRawText(absl::string_view& raw) {
  if (raw.size() < sizeof(uint32_t)) return std::nullopt;
  const auto length = ReadRawElement<uint32_t>(raw.data(), 0);
  if (raw.size() - sizeof length < length) return std::nullopt;
  const absl::string_view text = raw.substr(sizeof length, length);
  raw.remove_prefix(sizeof length + length);
  return text;
}

inline void AppendRawText(absl::string_view text, std::string& raw) {
  const auto length = static_cast<uint32_t>(text.size());
  raw.append(reinterpret_cast<const char*>(&length), sizeof length).append(text.data(), length);
}

}  // namespace minrisk::server
