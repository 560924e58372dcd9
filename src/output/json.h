// For the JSON that is too long to be made as a document, and is written as it comes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "output/put.h"

namespace unspool {

// Of the JSON formats. It rises when a member goes or changes its meaning, not when one is added.
constexpr int kJsonVersion = 1;

// Quoted, in ASCII. Bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text);

struct JsonText {  // the same, for where it is written often
  std::string_view text;
};
struct JsonValue {
  const Field& field;
};

inline Sink& operator<<(Sink& sink, JsonText string) {
  const auto plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (std::ranges::all_of(string.text, plain)) return sink << "\"" << string.text << "\"";
  return sink << json_string(string.text);
}

inline Sink& operator<<(Sink& sink, JsonValue value) {
  // Past this, a reader that holds numbers as doubles would round them.
  constexpr uint64_t kLargestNumber = uint64_t{1} << 53;
  const Field& field = value.field;
  if (field.format == FieldFormat::kFlag) return sink << (field.value != 0 ? "true" : "false");
  if (field.format == FieldFormat::kOutcomes)
    return sink << "\"" << OutcomeLetters{field.value} << "\"";
  if (field.format == FieldFormat::kLabel && field.label != nullptr)
    return sink << JsonText{field.label};
  if (field.format == FieldFormat::kHex || field.value > kLargestNumber)
    return sink << "\"" << Hex{field.value} << "\"";
  return sink << Decimal{field.value};
}

// A member of an object that has others before it.
template <typename Item, typename Write>
void write_array(Sink& sink, std::string_view name, const std::vector<Item>& items,
                 std::string_view before_each, const Write& write) {
  sink << ", \"" << name << "\": [";
  for (const Item& item : items)
    write(sink << (&item == items.data() ? "" : ",") << before_each, item);
  sink << "]";
}

}  // namespace unspool
