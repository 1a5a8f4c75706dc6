#include "tests/fuzz/mutator.h"

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <map>
#include <vector>

#include "google/protobuf/reflection.h"

namespace minrisk::fuzz {
namespace {

using google::protobuf::Message;
using FieldDescriptor = google::protobuf::FieldDescriptor;
using Reflection = google::protobuf::Reflection;
using DoubleLimits = std::numeric_limits<double>;

// clang-format off
constexpr std::array kDoubles = {
    0.0, 0.5, 1.0, 2.0, 1 - 1e-16, 1 + 1e-7, 1e-9, 1e6, 0x1p31, 0x1p53, 0x1p63, 1e-50, 1e50, 1e-100,
    9e99, 1e-150, 1e150, 1e-300, 1e300, DoubleLimits::min(), DoubleLimits::denorm_min(), DoubleLimits::max(),
    DoubleLimits::infinity(), DoubleLimits::quiet_NaN()};
constexpr std::array<int64_t, 16> kIntegers = {
    0, 1, 2, 3, 4, 5, -1, -2, 255, 256, 1000, 65536, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};
constexpr std::array<int, 8> kLengths = {0, 1, 2, 3, 8, 17, 65, 257};
constexpr std::array kTokens = {
    " ", "\t", "\n", "\r\n", "\"", "'", "\\", ",", ";", ".", ":", "-", "/", "%", "$", "(1)", "0",
    "1.0", "007", "1,234", "1e308", "-1e999", "1e-320", "99999999999999999999", "inf", "NaN", "N/A",
    "null", "true", "Total", "2024-02-29", "31/12/9999", "Jan 1900", "T23:59:60+14:00", "{", "}",
    "[", "]", "\\ud800", "€", "ß", "İ", "\u0301", "\u00a0", "\ufeff", "😀"};
// clang-format on

class Mutator {
 public:
  Mutator(Random& random, const ByteMutator& mutate_bytes)
      : random_(random), mutate_bytes_(mutate_bytes) {}

  // Selects uniformly among field descriptors, regardless of each one's instance count.
  void MutateRandomField(Message& root) {
    sites_.clear();
    CollectSites(root);
    if (sites_.empty()) return;
    const MutationSite site =
        PickElement(std::next(sites_.begin(), DrawIndex(sites_.size()))->second);
    site.field->is_repeated() ? MutateRepeatedField(site) : MutateSingularField(site);
  }

 private:
  struct MutationSite {
    const Reflection& reflection() const { return *message->GetReflection(); }
    int size() const { return reflection().FieldSize(*message, field); }

    Message* message;
    const FieldDescriptor* field;
  };

  int DrawIndex(size_t count) { return static_cast<int>(random_() % count); }
  bool DrawOneIn(size_t count) { return DrawIndex(count) == 0; }
  template <typename List>
  List::value_type PickElement(const List& list) {
    return list[DrawIndex(list.size())];
  }

  void CollectSites(Message& message) {
    const Reflection& reflection = *message.GetReflection();
    for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
      const FieldDescriptor* field = message.GetDescriptor()->field(i);
      const bool is_repeated = field->is_repeated();
      const bool present = is_repeated ? reflection.FieldSize(message, field) > 0
                                       : reflection.HasField(message, field);
      if (present || DrawOneIn(4))
        sites_[std::string(field->full_name())].push_back({&message, field});
      if (!present) continue;
      for (int j = 0; j < (is_repeated ? reflection.FieldSize(message, field) : 1); ++j) {
        if (field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) {
          CollectSites(is_repeated ? *reflection.MutableRepeatedMessage(&message, field, j)
                                   : *reflection.MutableMessage(&message, field));
        } else if (field->type() == FieldDescriptor::TYPE_STRING) {
          texts_.push_back(is_repeated ? reflection.GetRepeatedString(message, field, j)
                                       : reflection.GetString(message, field));
        }
      }
    }
  }

  double MutateValue(double value, const FieldDescriptor& /*field*/) {
    if (DrawOneIn(2)) return DrawOneIn(4) ? -PickElement(kDoubles) : PickElement(kDoubles);
    if (DrawOneIn(3))
      return std::nextafter(value, DrawOneIn(2) ? DoubleLimits::max() : DoubleLimits::lowest());
    return DrawOneIn(2) ? value * PickElement(kDoubles) : value + DrawIndex(7) - 3;
  }

  template <std::integral Integer>
  Integer MutateValue(Integer value, const FieldDescriptor& /*field*/) {
    if (DrawOneIn(2)) return static_cast<Integer>(PickElement(kIntegers));
    return static_cast<Integer>(static_cast<uint64_t>(value) + DrawIndex(5) - 2);
  }

  std::string MutateValue(std::string text, const FieldDescriptor& field) {
    if (field.type() == FieldDescriptor::TYPE_BYTES && mutate_bytes_ && !DrawOneIn(3)) {
      mutate_bytes_(text);
      return text;
    }
    if (field.type() == FieldDescriptor::TYPE_STRING && DrawOneIn(2)) {
      return DrawOneIn(2) ? PickElement(texts_) : PickElement(kTokens);
    }
    // Splits only at code point boundaries, so the text remains valid UTF-8.
    const auto find_boundary = [&](size_t index) {
      while (index < text.size() && (text[index] & 0xC0) == 0x80) ++index;
      return std::min(index, text.size());
    };
    const size_t from = find_boundary(DrawIndex(text.size() + 1));
    const size_t length = find_boundary(from + PickElement(kLengths) % 20) - from;
    const std::string fragment = DrawOneIn(3) ? text.substr(from, length) : PickElement(kTokens);
    std::string replacement;
    for (int count = DrawOneIn(3) ? PickElement(kLengths) : 1; count > 0; --count)
      replacement += fragment;
    return text.replace(from, DrawOneIn(2) ? length : 0, replacement);
  }

  void MutateSingularField(const MutationSite& site) {
    using R = Reflection;
    const auto mutate_value = [&](auto get, auto set) {
      (site.reflection().*set)(
          site.message, site.field,
          MutateValue((site.reflection().*get)(*site.message, site.field), *site.field));
    };
    if (DrawOneIn(8)) {
      site.reflection().ClearField(site.message, site.field);
      return;
    }
    // NOLINTBEGIN(readability-avoid-return-with-void-value)
    // clang-format off
    switch (site.field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_DOUBLE: return mutate_value(&R::GetDouble, &R::SetDouble);
      case FieldDescriptor::CPPTYPE_FLOAT: return mutate_value(&R::GetFloat, &R::SetFloat);
      case FieldDescriptor::CPPTYPE_INT32: return mutate_value(&R::GetInt32, &R::SetInt32);
      case FieldDescriptor::CPPTYPE_INT64: return mutate_value(&R::GetInt64, &R::SetInt64);
      case FieldDescriptor::CPPTYPE_UINT32: return mutate_value(&R::GetUInt32, &R::SetUInt32);
      case FieldDescriptor::CPPTYPE_UINT64: return mutate_value(&R::GetUInt64, &R::SetUInt64);
      case FieldDescriptor::CPPTYPE_BOOL: return mutate_value(&R::GetBool, &R::SetBool);
      case FieldDescriptor::CPPTYPE_ENUM: return mutate_value(&R::GetEnumValue, &R::SetEnumValue);
      case FieldDescriptor::CPPTYPE_STRING:
        return site.reflection().SetString(site.message, site.field,
            MutateValue(site.reflection().GetString(*site.message, site.field), *site.field));
      case FieldDescriptor::CPPTYPE_MESSAGE: site.reflection().MutableMessage(site.message, site.field);
    }
  }

  void MutateRepeatedField(const MutationSite& site) {
    if (site.size() > 0 && DrawOneIn(6)) {
      site.reflection().SwapElements(site.message, site.field, DrawIndex(site.size()), site.size() - 1);
      if (DrawOneIn(2)) site.reflection().RemoveLast(site.message, site.field);
      return;
    }
    switch (site.field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_DOUBLE: return MutateRepeatedValues<double>(site);
      case FieldDescriptor::CPPTYPE_FLOAT: return MutateRepeatedValues<float>(site);
      case FieldDescriptor::CPPTYPE_ENUM:
      case FieldDescriptor::CPPTYPE_INT32: return MutateRepeatedValues<int32_t>(site);
      case FieldDescriptor::CPPTYPE_INT64: return MutateRepeatedValues<int64_t>(site);
      case FieldDescriptor::CPPTYPE_UINT32: return MutateRepeatedValues<uint32_t>(site);
      case FieldDescriptor::CPPTYPE_UINT64: return MutateRepeatedValues<uint64_t>(site);
      case FieldDescriptor::CPPTYPE_BOOL: return MutateRepeatedValues<bool>(site);
      case FieldDescriptor::CPPTYPE_STRING: return MutateRepeatedValues<std::string>(site);
      case FieldDescriptor::CPPTYPE_MESSAGE: return MutateRepeatedMessages(site);
    }
    // clang-format on
    // NOLINTEND(readability-avoid-return-with-void-value)
  }

  template <typename Value>
  void MutateRepeatedValues(const MutationSite& site) {
    const auto list = site.reflection().GetMutableRepeatedFieldRef<Value>(site.message, site.field);
    const auto mutate_value = [&](const Value& value) {
      return static_cast<Value>(MutateValue(value, *site.field));
    };
    if (list.empty() || DrawOneIn(8)) {
      const Value filler = list.empty() ? mutate_value({}) : list.Get(DrawIndex(list.size()));
      const int length = DrawOneIn(2) ? list.size() + 1 : PickElement(kLengths);
      while (list.size() > length) list.RemoveLast();
      while (list.size() < length) list.Add(filler);
      return;
    }
    const int index = DrawIndex(list.size());
    if constexpr (std::is_same_v<Value, double>) {
      if (DrawOneIn(4)) {  // Preserves the sum, as probabilities require.
        const double retained = list.Get(index) * std::min(PickElement(kDoubles), 0.5);
        const double transferred = list.Get(index) - retained;
        list.Set(index, retained);
        const int other = DrawIndex(list.size());
        list.Set(other, list.Get(other) + transferred);
        return;
      }
      if (DrawOneIn(4)) {  // Preserves edge order and matrix symmetry.
        const double factor = PickElement(kDoubles);
        for (int i = 0; i < list.size(); ++i) list.Set(i, list.Get(i) * factor);
        return;
      }
    }
    const Value value = mutate_value(list.Get(index));
    const int end = DrawOneIn(8) ? list.size() : index + 1;
    for (int i = DrawOneIn(2) && end == list.size() ? 0 : index; i < end; ++i) list.Set(i, value);
  }

  void MutateRepeatedMessages(const MutationSite& site) {
    const int size = site.size();
    Message& added = *site.reflection().AddMessage(site.message, site.field);
    if (size > 0) {
      added.CopyFrom(
          site.reflection().GetRepeatedMessage(*site.message, site.field, DrawIndex(size)));
    }
    if (size == 0 || !DrawOneIn(4)) MutateRandomField(added);
    if (size == 0 || DrawOneIn(2)) return;
    site.reflection().SwapElements(site.message, site.field, DrawIndex(size), size);
    site.reflection().RemoveLast(site.message, site.field);
  }

  Random& random_;
  const ByteMutator& mutate_bytes_;
  std::map<std::string, std::vector<MutationSite>> sites_;  // Keyed by full field name.
  std::vector<std::string> texts_ = {""};                   // All strings in the message.
};

}  // namespace

void MutateMessage(Message& message, Random& random, const ByteMutator& mutate_bytes) {
  Mutator(random, mutate_bytes).MutateRandomField(message);
}

}  // namespace minrisk::fuzz
