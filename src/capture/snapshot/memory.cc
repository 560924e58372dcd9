#include "capture/snapshot/memory.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>
#include <tuple>

namespace unspool::snapshot {
namespace {

// The translation regimes, each of which can have its own code at an address. EL0 is part of EL1's.
enum Regime : uint8_t {
  kEl1S = 1,
  kEl2S = 2,
  kEl3 = 4,  // also Root
  kEl1N = 8,
  kEl2N = 16,
  kEl1R = 32,
  kEl2R = 64,
};
constexpr unsigned kEl1 = kEl1S | kEl1N | kEl1R;
constexpr unsigned kEl2 = kEl2S | kEl2N | kEl2R;
constexpr unsigned kSecure = kEl1S | kEl2S | kEl3;
constexpr unsigned kNonSecure = kEl1N | kEl2N;
constexpr unsigned kRealm = kEl1R | kEl2R;
constexpr unsigned kAny = kSecure | kNonSecure | kRealm;

// A dump of physical memory (P, SP, NP) is of use only where addresses are not translated.
constexpr std::pair<std::string_view, unsigned> kSpaceNames[] = {
    {"", kAny},      {"ANY", kAny},   {"P", kAny},       {"S", kSecure},     {"SP", kSecure},
    {"R", kRealm},   {"H", kEl2N},    {"N", kNonSecure}, {"NP", kNonSecure}, {"NS", kNonSecure},
    {"EL1", kEl1},   {"EL1S", kEl1S}, {"EL1N", kEl1N},   {"EL1R", kEl1R},    {"EL2", kEl2},
    {"EL2S", kEl2S}, {"EL2N", kEl2N}, {"EL2R", kEl2R},   {"EL3", kEl3},      {"ROOT", kEl3},
};

unsigned regimes_of(const Dump& dump) {
  for (const auto& [name, regimes] : kSpaceNames) {
    if (same_name(name, dump.space)) return regimes;
  }
  throw Error({dump.place, fmt::format("there is no address space \"{}\"", dump.space),
               "use one of S, N, H, EL1S, EL1N, EL2 and EL3, or leave space= out"});
}

// What a trace can tell of the regime: by Security, and by exception level or its absence.
constexpr std::array<unsigned, 5> kBySecurity = {kAny, kSecure, kNonSecure, kEl3, kRealm};
constexpr std::array<unsigned, 4> kByLevel = {kAny, kEl1, kEl2, kEl3};
using SpaceTable = std::array<std::array<SpaceId, kByLevel.size()>, kBySecurity.size()>;

class RegimeSideband final : public Sideband {
 public:
  explicit RegimeSideband(const SpaceTable& spaces) : Sideband({spaces[0][0]}), spaces_(spaces) {}

  [[nodiscard]] Placement place(const Context& context, const Moment& /*now*/) const override {
    const size_t level =
        context.has_exception_level ? std::clamp<size_t>(context.exception_level, 1, 3) : 0;
    return {spaces_[static_cast<size_t>(context.security)][level]};
  }

 private:
  SpaceTable spaces_;
};

}  // namespace

std::shared_ptr<const Sideband> Memory::sideband(const Device& source) {
  const std::vector<Region> visible = visible_to(source);
  SpaceTable table{};
  for (size_t security = 0; security < kBySecurity.size(); ++security) {
    for (size_t level = 0; level < kByLevel.size(); ++level) {
      const unsigned both = kBySecurity[security] & kByLevel[level];
      // There is no Non-secure EL3, but M profile traces Handler mode as that level.
      table[security][level] =
          space(visible, both != 0 ? both : kBySecurity[security] | kByLevel[level]);
    }
  }
  return std::make_shared<RegimeSideband>(table);
}

// In the order of precedence: the dumps of its core, of devices that are not cores, of other cores.
std::vector<Memory::Region> Memory::visible_to(const Device& source) {
  if (visible_dumps_ > kMaxVisibleDumps) {
    throw Error({source.file,
                 fmt::format("the sources see more than {} dumps in all", kMaxVisibleDumps),
                 "select fewer with --cpu or --trace-id"});
  }
  std::vector<Region> visible;
  std::set<std::tuple<uint64_t, uint64_t, uint64_t, uint32_t, unsigned>> seen;
  const auto add = [&](const Device& device) {
    for (const Region& each : regions(device)) {
      const auto& [start, end, offset, image] = each.mapping;
      if (seen.emplace(start, end, offset, image, each.regimes).second) visible.push_back(each);
    }
  };

  const Device* core = source.core ? &description_.devices[*source.core] : nullptr;
  if (core != nullptr) add(*core);
  // Another core's code must not stand in for code of its own that is missing.
  const bool borrows =
      !source.memory_unknown && (core == nullptr || (regions(*core).size() == core->dumps.size() &&
                                                     std::ranges::all_of(visible, &Region::found)));
  for (const Device& device : description_.devices) {
    if (device.kind != DeviceClass::kCore) add(device);
  }
  // Tools often list the memory that cores share under only one of them. Cores of different
  // profiles seldom have one memory map, so that is the last resort of a core with no dumps.
  constexpr coresight::Profile kUsual = coresight::Profile::kA;
  for (const bool alike : {true, false}) {
    if (!borrows || (!alike && core != nullptr && !core->dumps.empty())) break;
    for (const Device& device : description_.devices) {
      if (device.kind == DeviceClass::kCore &&
          alike == (core == nullptr ||
                    device.profile.value_or(kUsual) == core->profile.value_or(kUsual)))
        add(device);
    }
  }
  std::ranges::stable_partition(visible, &Region::found);
  visible_dumps_ += visible.size();
  return visible;
}

const std::vector<Memory::Region>& Memory::regions(const Device& device) {
  const auto [entry, added] = regions_.try_emplace(&device);
  std::vector<Region>& list = entry->second;
  if (added) {
    for (const Dump& dump : device.dumps)
      attempt(capture_.problems, [&] { list.push_back(region(dump)); });
  }
  return list;
}

Memory::Region Memory::region(const Dump& dump) {
  const unsigned regimes = regimes_of(dump);
  const Image& file = image(dump);
  uint64_t length = dump.length.value_or(0);
  if (file.size) {
    const uint64_t there = *file.size - std::min(*file.size, dump.offset);
    if (there == 0 || there < length) {
      const Problem problem{
          dump.place,
          fmt::format("{} has only {:#x} bytes at offset {:#x}", dump.name, there, dump.offset),
          "check offset= and length=, and that the file is whole"};
      if (there == 0) throw Error(problem);
      capture_.problems.push_back(problem);
    }
    length = std::min(dump.length.value_or(there), there);
  }
  length = std::min(length, UINT64_MAX - dump.address);
  return {{dump.address, dump.address + length, dump.offset, file.index},
          file.size.has_value(),
          regimes};
}

const Memory::Image& Memory::image(const Dump& dump) {
  if (const auto known = images_.find(dump.path); known != images_.end()) return known->second;
  Image added{};
  try {
    const Buffer contents = Buffer::map(dump.path);
    added = {capture_.code.add_image({dump.name, dump.path}, contents), contents.size()};
  } catch (const Error& error) {
    added = {capture_.code.add_image({dump.name, "", ImageStatus::kMissing})};
    // Space 0 holds the images that the user gave.
    if (capture_.code.bytes(0, dump.address).empty()) {
      capture_.problems.push_back(
          {dump.place, fmt::format("the dump {} {}", dump.name, error.problem().cause),
           fmt::format("put it in the snapshot, or give the code at {:#x} with --elf or --raw",
                       dump.address)});
    }
  }
  return images_[dump.path] = added;
}

SpaceId Memory::space(const std::vector<Region>& regions, unsigned regimes) {
  std::vector<MappingInfo> mappings;
  for (const Region& region : regions) {
    if ((region.regimes & regimes) != 0) mappings.push_back(region.mapping);
  }
  if (mappings.empty()) return 0;
  for (const auto& [known, id] : spaces_) {
    if (known == mappings) return id;
  }
  // What is mapped last wins: the first dump, and over that the user's images.
  CodeMap& code = capture_.code;
  const SpaceId id = code.add_space();
  for (size_t i = mappings.size(); i-- > 0;) code.map(id, mappings[i]);
  for (const MappingInfo& mapping : code.mappings(0)) code.map(id, mapping);
  spaces_.emplace_back(std::move(mappings), id);
  return id;
}

}  // namespace unspool::snapshot
