#include "unspool/profile.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "analysis/places.h"
#include "code/code_map.h"

namespace unspool {
namespace {

// The same for one piece of code in every process, whatever its load address.
struct FilePlace {
  std::optional<uint32_t> image;
  uint64_t offset;  // the address itself if there is no image

  auto operator<=>(const FilePlace&) const = default;
};

struct Weight {
  uint64_t instructions = 0;
  uint64_t samples = 0;

  void add_to(FunctionCount& function) const {
    function.instructions += instructions;
    function.samples += samples;
  }
};

bool same_function(const std::optional<Symbol>& a, const std::optional<Symbol>& b) {
  return a && b ? a->start == b->start : !a && !b;
}

class Attribution {
 public:
  explicit Attribution(const Code* code = nullptr) : code_(code) {}

  void add(const ImageCounts& image, uint32_t index, const ImageRange& counted) {
    const CodePlace place = image.place(counted.range.start);
    code_ = place.code;
    image_ = image.image ? std::optional(index) : std::nullopt;
    bias_ = place.address - counted.range.start;
    Range range = counted.range;
    range.start += *bias_;
    range.end += *bias_;
    add({range, place.space, counted.count});
  }

  void add(const RangeCount& counted) {
    const auto& [range, space, times] = counted;
    const auto weight = [&](uint64_t instructions) {
      return counted.range.sample ? Weight{.samples = counted.count}
                                  : Weight{.instructions = instructions * counted.count};
    };
    // Ranges come in order, so most lie where the one before did.
    if (latest_.code != code_ || latest_.space != space ||
        range.start - latest_.start >= latest_.reach) {
      const auto* map = dynamic_cast<const CodeMap*>(code_);  // a caller may have its own Code
      latest_ = {code_, space, range.start,
                 map != nullptr ? map->symbol_reach(space, range.start) : 1,
                 code_->symbol(space, range.start)};
    }
    std::optional<Symbol> symbol = latest_.symbol;
    uint64_t start = range.start;
    uint64_t placed = 0;
    // Execution can fall through from one symbol into the next without a branch.
    if (range.count > 1 && range.end - latest_.start > latest_.reach &&
        !(symbol && same_function(symbol, code_->symbol(space, range.end - 1)))) {
      const std::vector<uint64_t> addresses = code_->addresses(space, range);
      for (size_t i = 1; i < addresses.size(); ++i) {
        const std::optional<Symbol> next = code_->symbol(space, addresses[i]);
        if (same_function(symbol, next)) continue;
        add(space, symbol, start, addresses[i], weight(i - placed));
        symbol = next;
        start = addresses[i];
        placed = i;
      }
    }
    add(space, symbol, start, range.end, weight(range.count - placed));
  }

  std::vector<FunctionCount> functions(const std::vector<ImageInfo>& images) && {
    std::vector<FunctionCount> result = join_stretches(images);
    for (auto& [place, function] : symbols_) result.push_back(std::move(function));
    return result;
  }

 private:
  struct Stretch {
    FilePlace place;
    uint64_t address;
    uint64_t size;
    Weight weight;
  };

  [[nodiscard]] FilePlace file_place(SpaceId space, uint64_t address) const {
    if (bias_) return {image_, address - *bias_};
    const auto mapping = code_->mapping(space, address);
    return mapping ? FilePlace{mapping->image, file_offset(*mapping, address)}
                   : FilePlace{std::nullopt, address};
  }

  void add(SpaceId space, const std::optional<Symbol>& symbol, uint64_t start, uint64_t end,
           Weight weight) {
    FilePlace place = file_place(space, start);
    if (!symbol) return add_stretch({place, start, end - start, weight});
    place.offset -= start - symbol->start;
    const auto [entry, is_new] = symbols_.try_emplace(place);
    if (is_new)
      entry->second = {demangle(symbol->name), std::string(symbol->name), symbol->start,
                       bias_ ? image_ : symbol->image};
    weight.add_to(entry->second);
  }

  void add_stretch(const Stretch& next) {
    Stretch* last = stretches_.empty() ? nullptr : &stretches_.back();
    if (last == nullptr || last->place.image != next.place.image ||
        next.place.offset - last->place.offset > last->size)
      return stretches_.push_back(next);
    last->size = std::max(last->size, next.place.offset - last->place.offset + next.size);
    last->weight.instructions += next.weight.instructions;
    last->weight.samples += next.weight.samples;
  }

  std::vector<FunctionCount> join_stretches(const std::vector<ImageInfo>& images) {
    std::ranges::stable_sort(stretches_, {}, &Stretch::place);
    std::vector<FunctionCount> result;
    uint64_t end = 0;
    for (const auto& [place, address, size, weight] : stretches_) {
      if (result.empty() || result.back().image != place.image || place.offset > end) {
        const std::string image = place.image ? image_name(images[*place.image]) + "+" : "";
        result.push_back({fmt::format("[{}{:#x}]", image, place.offset), {}, address, place.image});
        end = 0;
      }
      end = std::max(end, place.offset + size);
      weight.add_to(result.back());
    }
    return result;
  }

  struct Latest {
    const Code* code = nullptr;
    SpaceId space = 0;
    uint64_t start = 0;
    uint64_t reach = 0;
    std::optional<Symbol> symbol;
  };

  const Code* code_;
  Latest latest_;
  std::optional<uint32_t> image_;  // these two: of a range that comes from a sum
  std::optional<uint64_t> bias_;
  std::map<FilePlace, FunctionCount> symbols_;
  std::vector<Stretch> stretches_;
};

void complete(Profile& profile, uint64_t asleep) {
  if (profile.no_path_instructions > 0)
    profile.functions.push_back(
        {.name = "[path unknown]", .instructions = profile.no_path_instructions});
  if (asleep > 0) profile.functions.push_back({.name = "[asleep]", .samples = asleep});
  for (const FunctionCount& function : profile.functions) {
    profile.instructions += function.instructions;
    profile.samples += function.samples;
  }
  std::ranges::stable_sort(profile.functions, [](const FunctionCount& a, const FunctionCount& b) {
    return std::tie(b.instructions, b.samples, a.address) <
           std::tie(a.instructions, a.samples, b.address);
  });
}

}  // namespace

Profile make_profile(const Code& code, const Counts& counts) {
  Profile profile{.account = counts.account};
  Attribution attribution(&code);
  uint64_t asleep = 0;
  for (const RangeCount& counted : counts.ranges) {
    if (counted.range.no_path)
      profile.no_path_instructions += counted.count * counted.range.count;
    else if (counted.range.count > 0)
      attribution.add(counted);
    else if (counted.range.sample)
      asleep += counted.count;
  }
  profile.functions = std::move(attribution).functions(code.images());
  complete(profile, asleep);
  return profile;
}

Profile make_profile(const CountSum& sum) {
  Profile profile{.no_path_instructions = sum.no_path_instructions(), .inputs = sum.totals()};
  Attribution attribution;
  for (const ImageCounts& image : sum.images()) {
    const auto index = static_cast<uint32_t>(profile.images.size());
    profile.images.push_back(image.info);
    for (const ImageRange& counted : image.ranges)
      if (counted.range.count > 0) attribution.add(image, index, counted);
  }
  profile.functions = std::move(attribution).functions(profile.images);
  complete(profile, sum.samples_asleep());
  return profile;
}

}  // namespace unspool
