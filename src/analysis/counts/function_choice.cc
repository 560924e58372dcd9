#include "analysis/counts/function_choice.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "analysis/counts/image_choice.h"
#include "analysis/function_names.h"
#include "analysis/places.h"
#include "code/code_map.h"
#include "code/outline.h"
#include "unspool/text.h"

namespace unspool {
namespace {

void add_functions(const CountSum& sum, uint32_t index, std::vector<RanFunction>& functions) {
  const ImageCounts& image = sum.images()[index];
  std::map<uint64_t, RanFunction> named;
  std::vector<RanFunction> stretches;
  for (const auto& [range, count] : image.ranges) {
    // Execution can fall through from one symbol into the next.
    uint64_t at = range.start;
    do {
      const auto [code, space, address] = image.place(at);
      const std::optional<Symbol> symbol = code->symbol(space, address);
      if (!symbol) {
        if (stretches.empty() || at > stretches.back().end)
          stretches.push_back(
              {fmt::format("[{}{}{:#x}]", image_name(image.info), image.image ? "+" : "", at), "",
               index, at});
        stretches.back().end = std::max({stretches.back().end, range.end, at + 1});
        stretches.back().weight += count * range.count;
        break;
      }
      const uint64_t start = at - std::min(at, address - symbol->start);
      at += std::min(symbol->end - address, UINT64_MAX - at);
      const auto [entry, is_new] = named.try_emplace(start);
      if (is_new)
        entry->second = {demangle(symbol->name), std::string(symbol->name), index, start, at};
      entry->second.weight += count * range.count;
    } while (at < range.end);
  }
  for (auto& [start, function] : named) functions.push_back(std::move(function));
  functions.insert(functions.end(), stretches.begin(), stretches.end());
}

// What a compiler split off or specialised: f.cold, f.constprop.0.
bool is_clone(const RanFunction& function) {
  return function.symbol.find('.') != std::string::npos;
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j)
      diagonal = std::exchange(
          row[j], std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter == b[j - 1] ? 0 : 1)}));
  }
  return row.back();
}

bool resembles(const std::string& wanted, const std::string& name) {
  constexpr size_t kSlips = 2;
  const std::string lower = absl::AsciiStrToLower(wanted);
  const std::string bare = absl::AsciiStrToLower(std::string(without_parameters(name)));
  const std::string_view last = std::string_view(bare).substr(bare.find_last_of(": ") + 1);
  return bare.find(lower) != std::string::npos ||
         (last.size() <= lower.size() + kSlips && lower.size() <= last.size() + kSlips &&
          edit_distance(lower, last) <= std::min(kSlips, lower.size() / 2));
}

// Only now is all of an image's debug information worth reading.
void explain_absence(const ImageCounts& image, const std::string& wanted,
                     const std::vector<RanFunction>& ran) {
  const Outline outline = CodeMap::of(image.capture.code()).outline(*image.image);
  const auto fits = [&](std::string_view symbol) {
    return symbol == wanted || is_short_for(wanted, demangle(symbol));
  };
  std::set<std::string> hosts;
  const SourceOutline& source = outline.source;
  for (const Extent& extent : source.extents) {
    const FunctionScope& scope = source.scopes[extent.index];
    if (!scope.inlined_in || !fits(scope.name)) continue;
    if (const SymbolEntry* host = outline.functions.find(extent.start);
        host != nullptr && std::ranges::count(ran, host->name, &RanFunction::symbol) != 0)
      hosts.insert(demangle(host->name));
  }
  if (!hosts.empty())
    throw Error({wanted, "was inlined, and did not run as a function of its own",
                 "annotate " + alternatives({hosts.begin(), hosts.end()})});
  if (std::ranges::any_of(outline.functions.items(), fits, &SymbolEntry::name))
    throw Error({wanted, fmt::format("is in {}, but was not seen to run", image.info.name),
                 "`unspool profile` lists the functions that were"});
}

[[noreturn]] void refuse_unknown(const std::string& wanted, const std::vector<RanFunction>& ran) {
  constexpr size_t kHottest = 5;
  std::vector<std::string> names;
  for (const RanFunction& function : ran)
    if (resembles(wanted, function.name)) names.push_back(function.name);
  const std::string cause = "no function that ran has this name or address";
  if (!names.empty()) throw Error({wanted, cause, "did you mean " + alternatives(names) + "?"});
  for (size_t i = 0; i < std::min(ran.size(), kHottest); ++i) names.push_back(ran[i].name);
  throw Error(
      {wanted, cause,
       "`unspool profile` lists them" + (names.empty() ? "" : ", such as " + alternatives(names))});
}

}  // namespace

RanFunction choose_function(const CountSum& sum, const std::string& name,
                            const std::string& image) {
  std::vector<uint32_t> images(sum.images().size());
  std::iota(images.begin(), images.end(), 0);
  if (!image.empty()) images = images_meant(sum, image);
  std::vector<RanFunction> ran;
  for (const uint32_t index : images) add_functions(sum, index, ran);
  std::ranges::stable_sort(ran, std::greater(), &RanFunction::weight);

  const auto address_of = [&](const RanFunction& function) {
    return sum.images()[function.image].place(function.start).address;
  };
  const std::optional<uint64_t> address =
      name.starts_with("0x") ? parse_number(name) : std::nullopt;
  const std::function<bool(const RanFunction&)> tests[] = {
      [&](const RanFunction& each) { return each.symbol == name || each.name == name; },
      [&](const RanFunction& each) {
        return address && *address - address_of(each) < each.end - each.start;
      },
      [&](const RanFunction& each) {
        return !is_clone(each) && without_parameters(each.name) == name;
      },
      [&](const RanFunction& each) { return !is_clone(each) && is_short_for(name, each.name); },
      [&](const RanFunction& each) {
        return is_short_for(name, demangle(each.symbol.substr(0, each.symbol.find('.'))));
      }};
  for (const auto& test : tests) {
    const auto first = std::ranges::find_if(ran, test);
    if (first == ran.end()) continue;
    std::vector<std::string> choices;
    for (const RanFunction& each : ran)
      if (test(each))
        choices.push_back(fmt::format("{:#x} ({} in {})", address_of(each), each.name,
                                      image_name(sum.images()[each.image].info)));
    if (choices.size() == 1) return *first;
    throw Error({name, "several functions that ran fit",
                 "give its whole name, --image, or its address: " + alternatives(choices)});
  }
  for (const uint32_t index : images)
    if (const ImageCounts& each = sum.images()[index];
        each.found() && (!image.empty() || !is_system_library(each.info)))
      explain_absence(each, name, ran);
  refuse_unknown(name, ran);
}

}  // namespace unspool
