#include "unspool/count_sum.h"

#include <elf.h>

#include <algorithm>
#include <string_view>
#include <tuple>
#include <utility>

#include "analysis/counts/sum_alike.h"
#include "analysis/places.h"
#include "code/code_map.h"
#include "code/first_mappings.h"

namespace unspool {
namespace {

std::string_view contents_of(const Capture& capture, std::optional<uint32_t> image) {
  return image ? as_text(CodeMap::of(capture.code()).contents(*image)) : std::string_view();
}

bool holds_offset(const MappingInfo& mapping, uint64_t offset) {
  return offset - mapping.offset < mapping.end - mapping.start;
}

auto order_of(const ImageRange& counted) {
  const Range& range = counted.range;
  return std::tuple(range.start, range.end, range.count, range.isa, range.last, range.last_size,
                    bool{range.conditional}, bool{range.taken}, bool{range.sample});
}

auto order_of(const ImageTarget& target) {
  return std::tuple(target.from, target.to_image, target.to);
}

}  // namespace

ImageCounts::ImageCounts(Capture from, std::optional<uint32_t> index, ImageInfo about)
    : capture(std::move(from)), image(index), info(std::move(about)) {}

CodePlace ImageCounts::place(uint64_t offset) const {
  const auto holder = std::ranges::find_if(
      loaded_, [&](const Loaded& each) { return holds_offset(each.mapping, offset); });
  const Loaded& loaded = holder != loaded_.end() ? *holder : loaded_.at(0);
  return {&loaded.capture.code(), loaded.space,
          offset - loaded.mapping.offset + loaded.mapping.start};
}

void InputTotals::add(const Capture& capture, const Account& account) {
  ++inputs;
  trace_bytes += capture.trace_bytes();
  faults += account.faults;
  lost_bytes += account.lost_bytes;
}

uint32_t CountSum::index_of(const Capture& capture, std::optional<uint32_t> image,
                            const ImageInfo& info) {
  const std::string_view contents = contents_of(capture, image);
  const std::string_view key = !info.build_id.empty() ? info.build_id
                               : contents.empty()     ? std::string_view(info.name)
                                                      : contents;
  const size_t hash = std::hash<std::string_view>()(key.substr(0, 4096));
  for (auto [at, end] = by_hash_.equal_range(hash); at != end; ++at) {
    ImageCounts& known = images_[at->second];
    if (known.capture.data() == capture.data() && known.image == image) return at->second;
    const std::string_view theirs = contents_of(known.capture, known.image);
    if (known.info.build_id != info.build_id || known.image.has_value() != image.has_value())
      continue;
    if (info.build_id.empty() && key != (theirs.empty() ? known.info.name : theirs)) continue;
    // Of two copies of one build, the smaller was stripped, or is missing.
    if (contents.size() > theirs.size()) {
      known.capture = capture;
      known.image = image;
      known.info = info;
      const auto [space, mappings] = first_mappings(CodeMap::of(capture.code()), image.value());
      std::vector<ImageCounts::Loaded> fuller;
      fuller.reserve(mappings.size());
      for (const MappingInfo& mapping : mappings) fuller.push_back({capture, space, mapping});
      known.loaded_.insert(known.loaded_.begin(), fuller.begin(), fuller.end());
    }
    return at->second;
  }
  const auto index = static_cast<uint32_t>(images_.size());
  by_hash_.emplace(hash, index);
  images_.emplace_back(capture, image, info);
  return index;
}

// Turns the addresses of one capture into offsets.
class CountSum::Adder {
 public:
  Adder(CountSum& sum, const Capture& capture)
      : sum_(sum),
        capture_(capture),
        code_(CodeMap::of(capture.code())),
        infos_(code_.images()),
        indices_(infos_.size() + 1) {
    // A program can be reported though none of it ran; a dump or a piece of JIT code cannot.
    for (uint32_t image = 0; image < infos_.size(); ++image)
      if (contents_of(capture, image).starts_with(ELFMAG)) index_of(image);
  }

  void add(const RangeCount& counted) {
    const auto& [range, space, count] = counted;
    std::vector<uint64_t> addresses;
    Range rest = range;
    while (true) {
      const Window window = window_at(space, rest.start);
      uint64_t end = std::min(range.end, window.end);
      // Patches split a mapping, but not its image.
      while (end < range.end && window.continues_in(window_at(space, end)))
        end = std::min(range.end, latest_.end);
      if (end == range.end) return put(window, space, rest, count);

      if (addresses.empty()) addresses = code_.addresses(space, range);
      const auto inside = static_cast<uint32_t>(std::ranges::count_if(
          addresses, [&](uint64_t address) { return address >= rest.start && address < end; }));
      put(window, space, {.start = rest.start, .end = end, .count = inside, .isa = range.isa},
          count);
      rest.start = end;
      rest.count -= inside;
    }
  }

  void add(const TargetCount& target) {
    const Window from = window_at(target.from_space, target.from);
    const Window to = window_at(target.to_space, target.to);
    sum_.images_[from.index].targets.push_back({file_offset(from.mapping, target.from),
                                                file_offset(to.mapping, target.to), to.index,
                                                target.count});
  }

 private:
  // Addresses that have one image, and one distance to their offsets.
  struct Window {
    SpaceId space = 0;
    uint64_t start = 0;
    uint64_t end = 0;
    MappingInfo mapping;
    uint32_t index = 0;

    [[nodiscard]] bool continues_in(const Window& next) const {
      return next.index == index && file_offset(next.mapping, 0) == file_offset(mapping, 0);
    }
  };

  uint32_t index_of(std::optional<uint32_t> image) {
    std::optional<uint32_t>& index = indices_[image.value_or(infos_.size())];
    if (!index) index = sum_.index_of(capture_, image, image ? infos_[*image] : ImageInfo());
    return *index;
  }

  const Window& window_at(SpaceId space, uint64_t address) {
    if (latest_.space == space && address >= latest_.start && address < latest_.end) return latest_;
    const std::optional<MappingInfo> shown = code_.mapping(space, address);
    const std::optional<MappingInfo> named = code_.named_mapping(space, address);
    if (shown && named)
      return latest_ = {space, address, std::min(shown->end, named->end), *named,
                        index_of(named->image)};
    // No end is known for these, so they hold for the whole of one range and for no other.
    unbounded_ = {space, address, UINT64_MAX, shown.value_or(MappingInfo()),
                  index_of(shown ? std::optional(shown->image) : std::nullopt)};
    unbounded_.mapping.end = UINT64_MAX;
    latest_ = {.start = UINT64_MAX, .end = UINT64_MAX};
    return unbounded_;
  }

  void put(const Window& window, SpaceId space, Range range, uint64_t count) {
    ImageCounts& image = sum_.images_[window.index];
    range.start = file_offset(window.mapping, range.start);
    range.end = file_offset(window.mapping, range.end);
    if (image.ranges.empty()) image.bias_ = window.mapping.start - window.mapping.offset;
    if (std::ranges::none_of(image.loaded_, [&](const ImageCounts::Loaded& each) {
          return holds_offset(each.mapping, range.start);
        }))
      image.loaded_.push_back({capture_, space, window.mapping});
    image.ranges.push_back({range, count});
  }

  CountSum& sum_;
  const Capture& capture_;
  const CodeMap& code_;
  std::vector<ImageInfo> infos_;
  std::vector<std::optional<uint32_t>> indices_;  // by image; the last is for code outside any
  Window latest_;
  Window unbounded_;
};

void CountSum::add(const Capture& capture, const Counts& counts) {
  totals_.add(capture, counts.account);
  std::vector<std::pair<size_t, size_t>> sorted;
  for (const ImageCounts& image : images_)
    sorted.emplace_back(image.ranges.size(), image.targets.size());

  Adder adder(*this, capture);
  for (const RangeCount& counted : counts.ranges) {
    const Range& range = counted.range;
    if (range.sample) samples_ += counted.count;
    if (range.no_path)
      no_path_instructions_ += counted.count * range.count;
    else if (range.sample && range.count == 0)
      samples_asleep_ += counted.count;
    else if (range.start < range.end || range.count != 0)
      adder.add(counted);
  }
  for (const TargetCount& target : counts.targets) adder.add(target);

  sorted.resize(images_.size());
  const auto order = [](const auto& item) { return order_of(item); };
  for (size_t i = 0; i < images_.size(); ++i) {
    sum_alike(images_[i].ranges, order, sorted[i].first);
    sum_alike(images_[i].targets, order, sorted[i].second);
  }
}

}  // namespace unspool
