#include "client/cli/input/settings.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "client/cli/base/text.h"
#include "core/base/errors.h"

namespace minrisk::cli {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

absl::Status MakeUnknownNameError(absl::string_view category, absl::string_view name,
                                  const std::vector<std::string>& valid_names) {
  const std::string suggestion = FormatSpellingHint(name, valid_names);
  return InvalidArgumentError("there is no ", category, " ", QuoteText(name), ".",
                              suggestion.empty()
                                  ? absl::StrCat(" Choose from ", QuoteTexts(valid_names), ".")
                                  : suggestion);
}

absl::Status SetEnum(Message& message, const FieldDescriptor& field, absl::string_view text) {
  std::vector<std::string> names;
  for (int i = 1; i < field.enum_type()->value_count(); ++i) {
    const auto* value = field.enum_type()->value(i);
    if (absl::EqualsIgnoreCase(text, names.emplace_back(FormatEnumName(*value)))) {
      message.GetReflection()->SetEnum(&message, &field, value);
      return absl::OkStatus();
    }
  }
  return MakeUnknownNameError("value", text, names);
}

absl::Status SetField(Message& message, const FieldDescriptor& field, absl::string_view text) {
  const auto set = [&]<typename Value>(
                       bool (*parse)(absl::string_view, Value*),
                       void (Reflection::*setter)(Message*, const FieldDescriptor*, Value) const,
                       absl::string_view expected) {
    Value value{};
    if (!parse(text, &value))
      return InvalidArgumentError(QuoteText(text), " is not ", expected, ".");
    (message.GetReflection()->*setter)(&message, &field, value);
    return absl::OkStatus();
  };
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return set(&absl::SimpleAtod, &Reflection::SetDouble, "a number");
    case FieldDescriptor::CPPTYPE_INT32:
      return set(&absl::SimpleAtoi<int32_t>, &Reflection::SetInt32, "a 32-bit integer");
    case FieldDescriptor::CPPTYPE_UINT64:
      return set(&absl::SimpleAtoi<uint64_t>, &Reflection::SetUInt64, "a non-negative integer");
    case FieldDescriptor::CPPTYPE_BOOL:
      return set(&absl::SimpleAtob, &Reflection::SetBool, "true or false");
    case FieldDescriptor::CPPTYPE_ENUM:
      return SetEnum(message, field, text);
    case FieldDescriptor::CPPTYPE_STRING:
      message.GetReflection()->SetString(&message, &field, std::string(text));
      return absl::OkStatus();
    default:
      return InvalidArgumentError("this setting cannot be given on the command line.");
  }
}

absl::Status ApplyAssignment(absl::string_view assignment, Message& settings) {
  if (!absl::StrContains(assignment, '=')) return InvalidArgumentError("write it as KEY=VALUE.");
  using StringPair = std::pair<std::string, std::string>;
  const auto [path, value] = StringPair(absl::StrSplit(assignment, absl::MaxSplits('=', 1)));
  const auto [key, column] = StringPair(absl::StrSplit(path, absl::MaxSplits('.', 1)));

  const auto& type = *settings.GetDescriptor();
  const FieldDescriptor* field = type.FindFieldByName(key);
  if (field == nullptr) {
    std::vector<std::string> keys(type.field_count());
    for (int i = 0; i < type.field_count(); ++i) keys[i] = type.field(i)->name();
    return MakeUnknownNameError("setting", key, keys);
  }
  if (field->is_map() == column.empty()) {
    return InvalidArgumentError("write it as ", key, field->is_map() ? ".COLUMN" : "", "=VALUE.");
  }
  if (!field->is_repeated()) return SetField(settings, *field, value);
  if (!field->is_map()) return InvalidArgumentError("a list cannot be given on the command line.");
  Message& entry = *settings.GetReflection()->AddMessage(&settings, field);
  absl::Status status = SetField(entry, *field->message_type()->map_key(), column);
  status.Update(SetField(entry, *field->message_type()->map_value(), value));
  return status;
}

}  // namespace

absl::Status ApplySetting(absl::string_view assignment, Message& settings) {
  return PrependLocation(absl::StrCat("--set ", assignment), ApplyAssignment(assignment, settings));
}

}  // namespace minrisk::cli
