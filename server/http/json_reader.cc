#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "google/protobuf/struct.pb.h"
#include "google/protobuf/util/json_util.h"
#include "server/http/json.h"
#include "server/http/json_document.h"

namespace minrisk::server {
namespace {

namespace pb = google::protobuf;
using FieldDescriptor = pb::FieldDescriptor;

template <typename Number>
using Setter = void (pb::Reflection::*)(pb::Message*, const FieldDescriptor*, Number) const;

template <typename Number>
void SetOrAddField(pb::Message& message, const FieldDescriptor& field, Number number,
                   Setter<Number> set, Setter<Number> add) {
  (message.GetReflection()->*(field.is_repeated() ? add : set))(&message, &field,
                                                                std::move(number));
}

const FieldDescriptor* FindField(const pb::Descriptor& type, absl::string_view name) {
  for (int i = 0; i < type.field_count(); ++i) {
    if (type.field(i)->name() == name || type.field(i)->json_name() == name) return type.field(i);
  }
  return nullptr;
}

class JsonReader {
 public:
  absl::Status ReadMessage(json::object object, pb::Message& message) {
    const pb::Descriptor& type = *message.GetDescriptor();
    absl::InlinedVector<const FieldDescriptor*, 8> seen;
    return ForEachMember(object, [&](absl::string_view name, json::value value) {
      const FieldDescriptor* field = FindField(type, name);
      if (field == nullptr) return UnknownFieldError(type, name);
      if (absl::c_linear_search(seen, field)) return MakeFieldError("it is given twice.");
      seen.push_back(field);
      if (value.is_null()) return absl::OkStatus();
      if (const pb::OneofDescriptor* oneof = field->containing_oneof()) {
        if (const FieldDescriptor* conflicting_field =
                message.GetReflection()->GetOneofFieldDescriptor(message, oneof)) {
          return MakeFieldError("specify either this or ", conflicting_field->name(),
                                ", not both.");
        }
      }
      if (field->is_map()) return ReadMap(value, message, *field);
      if (!field->is_repeated()) return ReadFieldValue(value, message, *field);
      return ForEachElement(
          value, [&](json::value item) { return ReadFieldValue(item, message, *field); });
    });
  }

 private:
  // An object member's name, or an array element's index.
  struct PathSegment {
    absl::string_view name;
    int64_t index = -1;
  };

  template <typename... Parts>
  absl::Status MakeFieldError(const Parts&... parts) const {
    std::string location;
    for (const PathSegment& segment : path_) {
      segment.index < 0 ? absl::StrAppend(&location, location.empty() ? "" : ".", segment.name)
                        : absl::StrAppend(&location, "[", segment.index, "]");
    }
    return InvalidArgumentError("field ", QuoteText(location), ": ", parts...);
  }

  absl::Status UnknownFieldError(const pb::Descriptor& type, absl::string_view name) const {
    std::vector<std::string> names(type.field_count());
    for (int i = 0; i < type.field_count(); ++i) names[i] = type.field(i)->name();
    return MakeFieldError(type.name(), " has no such field.", FormatSpellingHint(name, names));
  }

  absl::Status ExpectType(json::value value, JsonType type,
                          absl::string_view type_description) const {
    return value.type() == type ? absl::OkStatus()
                                : MakeFieldError("it must be ", type_description, ".");
  }

  absl::Status PushPathSegment() {
    if (path_.size() >= kMaxJsonDepth) {
      return MakeFieldError("JSON may be nested only ", kMaxJsonDepth, " deep.");
    }
    path_.emplace_back();
    return absl::OkStatus();
  }

  template <typename Read>
  absl::Status ForEachMember(json::object object, const Read& read) {
    RETURN_IF_ERROR(PushPathSegment());
    for (json::field member : object) {
      path_.back().name = ToStringView(member.unescaped_key());
      RETURN_IF_ERROR(read(path_.back().name, member.value()));
    }
    path_.pop_back();
    return absl::OkStatus();
  }

  template <typename Read>
  absl::Status ForEachElement(json::value list, const Read& read) {
    RETURN_IF_ERROR(ExpectType(list, JsonType::array, "a list"));
    RETURN_IF_ERROR(PushPathSegment());
    for (json::value element : list.get_array()) {
      ++path_.back().index;
      RETURN_IF_ERROR(read(element));
    }
    path_.pop_back();
    return absl::OkStatus();
  }

  // All maps in the API have string keys.
  absl::Status ReadMap(json::value object, pb::Message& message, const FieldDescriptor& field) {
    RETURN_IF_ERROR(ExpectType(object, JsonType::object, "an object"));
    const pb::Descriptor& type = *field.message_type();
    absl::flat_hash_set<absl::string_view> seen;
    return ForEachMember(object.get_object(), [&](absl::string_view key, json::value value) {
      if (!seen.insert(key).second) return MakeFieldError("it is given twice.");
      pb::Message& entry = *message.GetReflection()->AddMessage(&message, &field);
      entry.GetReflection()->SetString(&entry, type.map_key(), std::string(key));
      return ReadFieldValue(value, entry, *type.map_value());
    });
  }

  // Sets a singular `field`, or appends to a repeated one.
  absl::Status ReadFieldValue(json::value value, pb::Message& message,
                              const FieldDescriptor& field) {
    using R = pb::Reflection;
    const R& reflection = *message.GetReflection();
    switch (field.cpp_type()) {
      case FieldDescriptor::CPPTYPE_MESSAGE:
        return ReadSubmessage(value, field.is_repeated()
                                         ? *reflection.AddMessage(&message, &field)
                                         : *reflection.MutableMessage(&message, &field));
      case FieldDescriptor::CPPTYPE_STRING:
        return ReadString(value, message, field);
      case FieldDescriptor::CPPTYPE_ENUM:
        return ReadEnum(value, message, field);
      case FieldDescriptor::CPPTYPE_BOOL:
        RETURN_IF_ERROR(ExpectType(value, JsonType::boolean, "true or false"));
        SetOrAddField<bool>(message, field, value.get_bool(), &R::SetBool, &R::AddBool);
        return absl::OkStatus();
      case FieldDescriptor::CPPTYPE_DOUBLE:
        return ReadNumber<double>(value, message, field, &R::SetDouble, &R::AddDouble);
      case FieldDescriptor::CPPTYPE_FLOAT:
        return ReadNumber<float>(value, message, field, &R::SetFloat, &R::AddFloat);
      case FieldDescriptor::CPPTYPE_INT32:
        return ReadNumber<int32_t>(value, message, field, &R::SetInt32, &R::AddInt32);
      case FieldDescriptor::CPPTYPE_INT64:
        return ReadNumber<int64_t>(value, message, field, &R::SetInt64, &R::AddInt64);
      case FieldDescriptor::CPPTYPE_UINT32:
        return ReadNumber<uint32_t>(value, message, field, &R::SetUInt32, &R::AddUInt32);
      case FieldDescriptor::CPPTYPE_UINT64:
        return ReadNumber<uint64_t>(value, message, field, &R::SetUInt64, &R::AddUInt64);
    }
    return MakeFieldError("its type has no JSON form.");
  }

  absl::Status ReadSubmessage(json::value value, pb::Message& submessage) {
    const pb::Descriptor* type = submessage.GetDescriptor();
    if (type == pb::Value::descriptor())
      return ReadValue(value, static_cast<pb::Value&>(submessage));
    if (type == pb::Struct::descriptor())
      return ReadStruct(value, static_cast<pb::Struct&>(submessage));
    if (type->well_known_type() == pb::Descriptor::WELLKNOWNTYPE_UNSPECIFIED) {
      RETURN_IF_ERROR(ExpectType(value, JsonType::object, "an object"));
      return ReadMessage(value.get_object(), submessage);
    }
    // Timestamps and durations are rare, so protobuf's slower parser handles them.
    if (value.type() == JsonType::string) {
      const std::string quoted(value.raw_json_token());
      value.get_string().value();
      if (pb::util::JsonStringToMessage(quoted, &submessage).ok()) return absl::OkStatus();
    }
    return MakeFieldError("it must be a ", type->name(),
                          R"(, such as "2030-01-31T12:00:00Z" or "90s".)");
  }

  absl::Status ReadStruct(json::value object, pb::Struct& out) {
    RETURN_IF_ERROR(ExpectType(object, JsonType::object, "an object"));
    auto& fields = *out.mutable_fields();
    return ForEachMember(object.get_object(), [&](absl::string_view name, json::value value) {
      pb::Value& member = fields[std::string(name)];
      if (member.kind_case() != pb::Value::KIND_NOT_SET)
        return MakeFieldError("it is given twice.");
      return ReadValue(value, member);
    });
  }

  absl::Status ReadValue(json::value value, pb::Value& out) {
    switch (value.type().value()) {
      case JsonType::object:
        return ReadStruct(value, *out.mutable_struct_value());
      case JsonType::array:
        return ForEachElement(value, [&, &list = *out.mutable_list_value()](json::value item) {
          return ReadValue(item, *list.add_values());
        });
      case JsonType::number:
        out.set_number_value(value.get_double());
        return absl::OkStatus();
      case JsonType::string:
        out.set_string_value(std::string(value.get_string().value()));
        return absl::OkStatus();
      case JsonType::boolean:
        out.set_bool_value(value.get_bool());
        return absl::OkStatus();
      default:
        out.set_null_value(pb::NULL_VALUE);
        return value.is_null() ? absl::OkStatus() : MakeFieldError("it is not a JSON value.");
    }
  }

  absl::Status ReadString(json::value value, pb::Message& message,
                          const FieldDescriptor& field) const {
    RETURN_IF_ERROR(ExpectType(value, JsonType::string, "a string"));
    const absl::string_view raw_value = ToStringView(value.get_string());
    std::string text;
    if (field.type() != FieldDescriptor::TYPE_BYTES) {
      text = std::string(raw_value);
    } else if (!absl::Base64Unescape(raw_value, &text) &&
               !absl::WebSafeBase64Unescape(raw_value, &text)) {
      return MakeFieldError("it must be base64.");
    }
    SetOrAddField<std::string>(message, field, std::move(text), &pb::Reflection::SetString,
                               &pb::Reflection::AddString);
    return absl::OkStatus();
  }

  absl::Status ReadEnum(json::value value, pb::Message& message,
                        const FieldDescriptor& field) const {
    const Setter<int> set = &pb::Reflection::SetEnumValue;
    const Setter<int> add = &pb::Reflection::AddEnumValue;
    if (value.type() != JsonType::string) return ReadNumber(value, message, field, set, add);
    const pb::EnumDescriptor& type = *field.enum_type();
    if (const auto* enum_value = type.FindValueByName(std::string(value.get_string().value()))) {
      SetOrAddField(message, field, enum_value->number(), set, add);
      return absl::OkStatus();
    }
    std::vector<std::string> names(type.value_count());
    for (int i = 0; i < type.value_count(); ++i) names[i] = type.value(i)->name();
    return MakeFieldError("it must be one of ", QuoteTexts(names), ".");
  }

  // Accepts any number as a string, and an integer in any notation.
  template <typename Number>
  absl::Status ReadNumber(json::value value, pb::Message& message, const FieldDescriptor& field,
                          Setter<Number> set, Setter<Number> add) const {
    const JsonType type = value.type();
    Number number = 0;
    double double_value = 0;
    if constexpr (std::is_floating_point_v<Number>) {
      if (type == JsonType::number) {
        double_value = value.get_double();
      } else if (type != JsonType::string ||
                 !absl::SimpleAtod(ToStringView(value.get_string()), &double_value)) {
        return MakeFieldError(R"(it must be a number, or "NaN" for a missing one.)");
      }
      number = static_cast<Number>(double_value);
    } else {
      absl::string_view text;
      if (type == JsonType::number) text = GetLiteralText(value);
      if (type == JsonType::string) text = ToStringView(value.get_string());
      if (!absl::SimpleAtoi(text, &number)) {
        constexpr double kMaxExactInteger = 0x1p53;
        if (!absl::SimpleAtod(text, &double_value) || std::abs(double_value) > kMaxExactInteger ||
            double_value != std::trunc(double_value) ||
            !std::in_range<Number>(static_cast<int64_t>(double_value))) {
          return MakeFieldError("it must be an integer that fits ", field.type_name(), ".");
        }
        number = static_cast<Number>(double_value);
      }
    }
    SetOrAddField(message, field, number, set, add);
    return absl::OkStatus();
  }

  absl::InlinedVector<PathSegment, 8> path_;
};

}  // namespace

absl::Status ReadJson(absl::string_view text, pb::Message& message) {
  return ReadJsonObject(
      text, [&](json::object object) { return JsonReader().ReadMessage(object, message); });
}

int64_t EstimateParsedJsonBytes(absl::string_view text) {
  constexpr int64_t kBytesPerDelimiter = 64;
  return kBytesPerDelimiter * std::ranges::count_if(text, [](char c) {
           return c == ',' || c == ':' || c == '[' || c == '{';
         });
}

}  // namespace minrisk::server
