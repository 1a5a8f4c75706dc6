#pragma once

#include <span>

#include "google/protobuf/repeated_field.h"

namespace minrisk {

// A view of a repeated field, whose iterators std::span does not accept.
template <typename T>
std::span<const T> AsSpan(const google::protobuf::RepeatedField<T>& field) {
  return {field.data(), static_cast<size_t>(field.size())};
}

// Resets `field` to `size` zeroed elements, and returns a view of them.
template <typename T>
std::span<T> ResizeField(google::protobuf::RepeatedField<T>& field, size_t size) {
  field.Clear();
  field.Resize(static_cast<int>(size), T{});
  return {field.mutable_data(), size};
}

}  // namespace minrisk
