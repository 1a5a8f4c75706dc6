#include <algorithm>
#include <stdexcept>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "google/protobuf/struct.pb.h"
#include "google/protobuf/util/json_util.h"
#include "server/base/json_text.h"
#include "server/http/json.h"

namespace minrisk::server {
namespace {

namespace pb = google::protobuf;
using FieldDescriptor = pb::FieldDescriptor;

// One value in a message: a singular field, or an element of a repeated one.
struct FieldValueRef {
  template <typename Value>
  using Getter = Value (pb::Reflection::*)(const pb::Message&, const FieldDescriptor*) const;
  template <typename Value>
  using ElementGetter = Value (pb::Reflection::*)(const pb::Message&, const FieldDescriptor*,
                                                  int) const;

  template <typename Value>
  Value GetValue(Getter<Value> get, ElementGetter<Value> get_element) const {
    const pb::Reflection& reflection = *message.GetReflection();
    return index < 0 ? (reflection.*get)(message, &field)
                     : (reflection.*get_element)(message, &field, index);
  }

  const pb::Message& message;
  const FieldDescriptor& field;
  int index = -1;
};

class JsonWriter {
 public:
  JsonWriter(Int64Format int64_format, std::string& json)
      : int64_quote_(int64_format == Int64Format::kQuoted ? "\"" : ""), json_(json) {}

  void WriteMessage(const pb::Message& message) {
    const pb::Descriptor& type = *message.GetDescriptor();
    switch (type.well_known_type()) {
      case pb::Descriptor::WELLKNOWNTYPE_UNSPECIFIED:
        WriteFields(message);
        break;
      case pb::Descriptor::WELLKNOWNTYPE_STRUCT:
      case pb::Descriptor::WELLKNOWNTYPE_LISTVALUE:
        WriteField(message, *type.field(0));
        break;
      case pb::Descriptor::WELLKNOWNTYPE_VALUE:
        WriteValue(message);
        break;
      default:
        WriteWithProtobuf(message);
    }
  }

 private:
  // Each member or element is followed by a comma. This replaces the last comma with `bracket`.
  void CloseBracket(char bracket) {
    if (json_.back() == ',') json_.pop_back();
    json_ += bracket;
  }

  void WriteFields(const pb::Message& message) {
    const pb::Descriptor& type = *message.GetDescriptor();
    json_ += '{';
    for (int i = 0; i < type.field_count(); ++i) {
      const FieldDescriptor& field = *type.field(i);
      if (field.has_presence() && !message.GetReflection()->HasField(message, &field)) continue;
      absl::StrAppend(&json_, "\"", field.name(), "\":");
      WriteField(message, field);
      json_ += ',';
    }
    CloseBracket('}');
  }

  void WriteValue(const pb::Message& value) {
    const FieldDescriptor* kind =
        value.GetReflection()->GetOneofFieldDescriptor(value, value.GetDescriptor()->oneof_decl(0));
    if (kind == nullptr || kind->number() == pb::Value::kNullValueFieldNumber) {
      json_ += "null";
    } else {
      WriteField(value, *kind);
    }
  }

  // For timestamps, durations and error details.
  void WriteWithProtobuf(const pb::Message& message) {
    pb::util::JsonPrintOptions options;
    options.preserve_proto_field_names = true;
    std::string json;
    const auto status = pb::util::MessageToJsonString(message, &json, options);
    if (!status.ok()) throw std::runtime_error(status.ToString());
    json_ += json;
  }

  void WriteField(const pb::Message& message, const FieldDescriptor& field) {
    if (field.is_map()) {
      WriteMap(message, field);
    } else if (field.is_repeated()) {
      json_ += '[';
      const int size = message.GetReflection()->FieldSize(message, &field);
      for (int i = 0; i < size; ++i) {
        WriteFieldValue({message, field, i});
        json_ += ',';
      }
      CloseBracket(']');
    } else {
      WriteFieldValue({message, field});
    }
  }

  // All maps in the API have string keys.
  void WriteMap(const pb::Message& message, const FieldDescriptor& field) {
    const pb::Descriptor& type = *field.message_type();
    const pb::Reflection& reflection = *message.GetReflection();
    std::vector<std::pair<std::string, const pb::Message*>> entries(
        reflection.FieldSize(message, &field));
    for (int i = 0; i < std::ssize(entries); ++i) {
      const pb::Message& entry = reflection.GetRepeatedMessage(message, &field, i);
      entries[i] = {entry.GetReflection()->GetString(entry, type.map_key()), &entry};
    }
    std::ranges::sort(entries);
    json_ += '{';
    for (const auto& [key, entry] : entries) {
      absl::StrAppend(&json_, QuoteJsonString(key), ":");
      WriteFieldValue({*entry, *type.map_value()});
      json_ += ',';
    }
    CloseBracket('}');
  }

  void WriteFieldValue(const FieldValueRef& value_ref) {
    using R = pb::Reflection;
    const R& reflection = *value_ref.message.GetReflection();
    switch (value_ref.field.cpp_type()) {
      case FieldDescriptor::CPPTYPE_MESSAGE:
        WriteMessage(value_ref.index < 0
                         ? reflection.GetMessage(value_ref.message, &value_ref.field)
                         : reflection.GetRepeatedMessage(value_ref.message, &value_ref.field,
                                                         value_ref.index));
        break;
      case FieldDescriptor::CPPTYPE_STRING: {
        const std::string text = value_ref.GetValue(&R::GetString, &R::GetRepeatedString);
        json_ += QuoteJsonString(value_ref.field.type() == FieldDescriptor::TYPE_BYTES
                                     ? absl::Base64Escape(text)
                                     : text);
        break;
      }
      case FieldDescriptor::CPPTYPE_ENUM: {
        const int number = value_ref.GetValue(&R::GetEnumValue, &R::GetRepeatedEnumValue);
        const auto* enum_value = value_ref.field.enum_type()->FindValueByNumber(number);
        json_ += enum_value != nullptr ? QuoteJsonString(enum_value->name()) : absl::StrCat(number);
        break;
      }
      case FieldDescriptor::CPPTYPE_BOOL:
        json_ += value_ref.GetValue(&R::GetBool, &R::GetRepeatedBool) ? "true" : "false";
        break;
      case FieldDescriptor::CPPTYPE_DOUBLE:
        AppendJsonNumber(value_ref.GetValue(&R::GetDouble, &R::GetRepeatedDouble), json_);
        break;
      case FieldDescriptor::CPPTYPE_FLOAT:
        AppendJsonNumber(value_ref.GetValue(&R::GetFloat, &R::GetRepeatedFloat), json_);
        break;
      case FieldDescriptor::CPPTYPE_INT32:
        absl::StrAppend(&json_, value_ref.GetValue(&R::GetInt32, &R::GetRepeatedInt32));
        break;
      case FieldDescriptor::CPPTYPE_UINT32:
        absl::StrAppend(&json_, value_ref.GetValue(&R::GetUInt32, &R::GetRepeatedUInt32));
        break;
      case FieldDescriptor::CPPTYPE_INT64:
        absl::StrAppend(&json_, int64_quote_,
                        value_ref.GetValue(&R::GetInt64, &R::GetRepeatedInt64), int64_quote_);
        break;
      case FieldDescriptor::CPPTYPE_UINT64:
        absl::StrAppend(&json_, int64_quote_,
                        value_ref.GetValue(&R::GetUInt64, &R::GetRepeatedUInt64), int64_quote_);
        break;
    }
  }

  absl::string_view int64_quote_;
  std::string& json_;
};

}  // namespace

std::string WriteJson(const pb::Message& message, Int64Format int64_format) {
  std::string json;
  JsonWriter(int64_format, json).WriteMessage(message);
  return json;
}

}  // namespace minrisk::server
