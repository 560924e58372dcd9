#include "capture/perf/jit.h"

#include <fmt/core.h>

#include <algorithm>

#include "capture/system/side_text.h"

namespace unspool::perf {
namespace {

constexpr uint64_t kMaxPerfMap = uint64_t{1} << 30;

constexpr uint32_t kJitdumpMagic = 0x4a695444;
constexpr size_t kJitdumpHeaderSize = 40;
constexpr size_t kPrefixSize = 16;
constexpr uint32_t kCodeLoad = 0;
constexpr uint32_t kCodeMove = 1;

struct Function {
  uint64_t time = 0;
  MappingInfo mapping;
};

struct Jitdump {
  bool processor_time = false;
  std::vector<Function> functions;
  std::vector<ListedSymbol> symbols;
};

// As far as it is whole: the program may have been killed.
std::optional<Jitdump> read_jitdump(Bytes file) {
  Fields fields(file);
  if (file.size() < kJitdumpHeaderSize || fields.u32() != kJitdumpMagic) return std::nullopt;
  fields.u32();  // version
  const size_t header_size = std::max<size_t>(fields.u32(), kJitdumpHeaderSize);
  fields.bytes(20);  // machine, padding, pid and time
  Jitdump dump{.processor_time = bit(fields.u64(), 0)};
  fields.bytes(header_size - kJitdumpHeaderSize);

  absl::flat_hash_map<uint64_t, MappingInfo> by_index;
  while (fields.left() >= kPrefixSize) {
    const uint32_t kind = fields.u32();
    const uint32_t size = fields.u32();
    const uint64_t time = fields.u64();
    if (size < kPrefixSize || size - kPrefixSize > fields.left()) break;
    Fields record(fields.bytes(size - kPrefixSize));
    record.bytes(16);  // pid, tid and virtual address
    if (kind == kCodeLoad) {
      const uint64_t address = record.u64();
      const uint64_t code_size = record.u64();
      const uint64_t index = record.u64();
      const uint64_t name_offset = file.size() - fields.left() - record.left();
      const uint64_t room = record.left();
      const std::string_view name = record.text();
      if (code_size == 0 || name.size() >= room || code_size > room - name.size() - 1) continue;
      const uint64_t offset = name_offset + name.size() + 1;
      dump.functions.push_back({time, by_index[index] = {address, address + code_size, offset}});
      dump.symbols.push_back({std::string(name), offset, code_size});
    } else if (kind == kCodeMove) {
      record.u64();  // the old address
      const uint64_t address = record.u64();
      record.u64();  // size
      const auto moved = by_index.find(record.u64());
      if (moved == by_index.end()) continue;
      const MappingInfo& old = moved->second;
      dump.functions.push_back({time, {address, address + (old.end - old.start), old.offset}});
    }
  }
  return dump;
}

// Keeps the functions whose addresses no other ever had, and returns how many it dropped.
size_t drop_overlapping(std::vector<Function>& functions) {
  std::ranges::stable_sort(functions, {}, [](const Function& each) { return each.mapping.start; });
  std::vector<Function> kept;
  uint64_t reached = 0;
  for (size_t i = 0; i < functions.size(); ++i) {
    const MappingInfo& own = functions[i].mapping;
    if (own.start >= reached &&
        (i + 1 == functions.size() || functions[i + 1].mapping.start >= own.end))
      kept.push_back(functions[i]);
    reached = std::max(reached, own.end);
  }
  const size_t dropped = functions.size() - kept.size();
  functions = std::move(kept);
  return dropped;
}

std::vector<ListedSymbol> read_perf_map(const ImageFinder::File& file,
                                        std::vector<Problem>& problems) {
  std::vector<ListedSymbol> symbols;
  const auto take = [&](std::string_view line) {
    const std::optional<uint64_t> start = parse_hex_word(take_word(line));
    const std::optional<uint64_t> size = parse_hex_word(take_word(line));
    if (start && size && !line.empty()) symbols.push_back({std::string(line), *start, *size});
    return start && size;
  };
  read_side_text(file, "\"START SIZE NAME\" with the numbers in hex", take, problems);
  return symbols;
}

bool is_jitdump(const std::string& name) {
  return name.ends_with(".dump") && name.compare(name.rfind('/') + 1, 4, "jit-") == 0;
}

}  // namespace

void JitCode::expand(Events& events, const std::optional<ClockConversion>& clock, bool same_clock) {
  std::vector<Change> added;
  absl::flat_hash_set<std::string> seen;
  for (const Change& change : events.changes) {
    if (change.kind != Change::Kind::kMap) continue;
    const std::string& name = events.maps[change.detail].name;
    if (!is_jitdump(name) || seen.contains(name)) continue;
    const std::optional<ImageFinder::File> file = finder_.side_file(name);
    if (!file) continue;
    seen.insert(name);
    std::optional<Jitdump> dump = read_jitdump(file->contents.bytes());
    if (!dump) {
      capture_.problems.push_back({file->path, "is not a little-endian jitdump, and is not used",
                                   "copy the one that the program wrote"});
      continue;
    }
    dumped_.insert(change.task.pid);

    const bool dated = events.timed && (dump->processor_time ? clock.has_value() : same_clock);
    if (const size_t dropped = dated ? 0 : drop_overlapping(dump->functions)) {
      capture_.problems.push_back(
          {file->path,
           fmt::format("{} functions share addresses and are not used, since its times are not on "
                       "the recording's clock",
                       dropped),
           "record with -k 1, or for Intel PT set JITDUMP_USE_ARCH_TIMESTAMP=1 for the program"});
    }
    const uint32_t image = capture_.code.add_image({name, file->path}, file->contents);
    capture_.code.set_symbols(image, std::move(dump->symbols));
    for (Function& function : dump->functions) {
      uint64_t time = 0;
      if (dated) time = dump->processor_time ? clock->nanoseconds(function.time) : function.time;
      added.push_back({.time = std::max(time, change.time),
                       .kind = Change::Kind::kJitCode,
                       .task = change.task,
                       .detail = static_cast<uint32_t>(mappings.size())});
      function.mapping.image = image;
      mappings.push_back(function.mapping);
    }
  }
  if (seen.empty()) return;
  std::erase_if(events.changes, [&](const Change& change) {
    return change.kind == Change::Kind::kMap && seen.contains(events.maps[change.detail].name);
  });
  events.changes.insert(events.changes.end(), added.begin(), added.end());
  std::ranges::stable_sort(events.changes, {}, &Change::time);
}

bool JitCode::is_anonymous(const Map& map) {
  for (const std::string_view prefix :
       {"//anon", "/dev/zero", "/anon_hugepage", "/SYSV", "/memfd:", "[heap]", "[stack", "[anon"})
    if (map.name.starts_with(prefix)) return true;
  return map.name.empty();
}

std::vector<MappingInfo> JitCode::anonymous_mappings(int32_t pid, const Map& map) {
  // Each mprotect() is recorded as a new mapping, which would cover the functions in it.
  if (dumped_.contains(pid)) return {};
  const auto [entry, is_new] = anonymous_images_.try_emplace(pid);
  if (is_new) {
    const std::string name = fmt::format("/tmp/perf-{}.map", pid);
    std::optional<ImageFinder::File> file = finder_.side_file(name);
    if (file && file->contents.size() > kMaxPerfMap) {
      capture_.problems.push_back(
          {file->path, "is over 1 GiB, and is not read", "keep only the lines that are needed"});
      file.reset();
    }
    if (file) {
      entry->second = capture_.code.add_image({.name = name, .status = ImageStatus::kMissing});
      capture_.code.set_symbols(entry->second, read_perf_map(*file, capture_.problems));
    } else {
      if (!nameless_image_)
        nameless_image_ = capture_.code.add_image({"//anon", "", ImageStatus::kMissing});
      entry->second = *nameless_image_;
    }
  }
  return finder_.mappings({entry->second}, map.start, map.size, map.start);
}

}  // namespace unspool::perf
