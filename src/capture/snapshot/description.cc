#include "capture/snapshot/description.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/private_files.h"

namespace unspool::snapshot {
namespace {

// Each takes a search of the directory, and a snapshot with so many is refused.
constexpr size_t kMostNamed = 2 * Description::kMaxDumps;

void check_count(size_t count, size_t limit, const std::string& place, std::string_view what) {
  if (count > limit)
    throw Error(
        {place, fmt::format("there are more than {} {}", limit, what), "split the snapshot"});
}

class Describer {
 public:
  Describer(std::filesystem::path directory, std::vector<Problem>& problems)
      : directory_(std::move(directory)), problems_(problems) {}

  Description describe(const std::string& path) {
    const IniFile snapshot = IniFile::read(path, problems_);
    const std::vector<IniEntry>& devices = snapshot.get("device_list").entries;
    check_count(devices.size(), Description::kMaxDevices, path, "devices");
    for (const IniEntry& entry : devices) {
      attempt(problems_, [&] { add_device(read_ini(entry.value)); });
      check_count(dump_count_, Description::kMaxDumps, path, "dumps");
    }
    number_cores();

    const IniFile trace = read_ini(snapshot.get("trace").get("metadata").value);
    result_.metadata_file = trace.path;
    const IniEntry& list = trace.get("trace_buffers").get("buffers");
    const std::vector<std::string> sections = list.items();
    check_count(sections.size(), Description::kMaxBuffers, list.place, "buffers");
    for (const std::string& section : sections)
      attempt(problems_, [&] { add_buffer(trace.get(section)); });
    connect_buffers(trace.entries("source_buffers"));
    connect_cores(trace.entries("core_trace_sources"));
    for (const IniEntry& entry : trace.entries("timestamp")) {
      if (same_name(entry.key, "frequency"))
        attempt(problems_, [&] { result_.ticks_per_second = entry.number(); });
    }
    return std::move(result_);
  }

 private:
  [[nodiscard]] std::string member(const std::string& name) const {
    std::string path = locate(directory_, name);
    if (const std::optional<Problem> refusal = objection_to_member(directory_ / ".", path))
      throw Error(*refusal);
    return path;
  }

  // It may be anywhere: of a file that is no description, no text is quoted.
  [[nodiscard]] IniFile read_ini(const std::string& name) {
    IniFile file = IniFile::read(result_.files.emplace_back(locate(directory_, name)), problems_);
    for (const IniSection& section : file.sections) note_files(section);
    return file;
  }

  // Before anything can fail, as what is left out is still the user's.
  void note_files(const IniSection& section) {
    for (const IniEntry& entry : section.entries) {
      if (!same_name(entry.key, "file")) continue;
      // A dump's name may have a comma, and a buffer's is a list.
      std::vector<std::string> names = entry.items();
      names.push_back(entry.value);
      for (const std::string& name : names) {
        if (named_.size() < kMostNamed && named_.insert(name).second)
          result_.files.push_back(locate(directory_, name));
      }
    }
  }

  static std::string text_of(const IniSection& section, std::string_view key) {
    const IniEntry* entry = section.find(key);
    return entry != nullptr ? entry->value : "";
  }

  void add_device(const IniFile& file) {
    const IniSection& head = file.get("device");
    Device device{.file = file.path, .name = head.get("name").value};
    if (const Device* other = find_device(device.name)) {
      throw Error({head.get("name").place,
                   fmt::format("{} already describes a device {}", other->file, device.name),
                   "give each device its own name"});
    }
    const std::string& kind = head.get("class").value;
    if (same_name(kind, "core")) device.kind = DeviceClass::kCore;
    if (same_name(kind, "trace_source")) {
      device.kind = DeviceClass::kTraceSource;
      device.registers = file.entries("regs");
    }
    device.type = text_of(head, "type");
    device.profile = coresight::profile_of_core(device.type);
    device.location = text_of(head, "location");
    for (const IniSection& section : file.sections) {
      if (!absl::StartsWithIgnoreCase(section.name, "dump")) continue;
      if (++dump_count_ <= Description::kMaxDumps &&
          !attempt(problems_, [&] { device.dumps.push_back(read_dump(section)); }))
        device.memory_unknown = true;
    }
    result_.devices.push_back(std::move(device));
  }

  [[nodiscard]] Dump read_dump(const IniSection& section) const {
    Dump dump{.place = section.place, .name = section.get("file").value};
    dump.path = member(dump.name);
    dump.address = section.get("address").number();
    if (const IniEntry* offset = section.find("offset")) dump.offset = offset->number();
    if (const IniEntry* length = section.find("length"); length != nullptr && length->number() != 0)
      dump.length = length->number();
    dump.space = text_of(section, "space");
    return dump;
  }

  // Cores that are all named like "cpu_3" keep those numbers. Otherwise they count from 0.
  void number_cores() {
    std::vector<Device*> cores;
    std::set<uint32_t> numbers;
    for (Device& device : result_.devices) {
      if (device.kind != DeviceClass::kCore) continue;
      cores.push_back(&device);
      if (absl::StartsWithIgnoreCase(device.name, "cpu_") &&
          absl::SimpleAtoi(device.name.substr(4), &device.cpu))
        numbers.insert(device.cpu);
    }
    if (numbers.size() == cores.size()) return;
    for (uint32_t i = 0; i < cores.size(); ++i) cores[i]->cpu = i;
  }

  void add_buffer(const IniSection& section) {
    TraceBuffer buffer{.name = section.get("name").value, .format = section.get("format")};
    if (find_buffer(buffer.name)) {
      throw Error({section.place, "there is already a buffer " + buffer.name,
                   "give each buffer its own name"});
    }
    const IniEntry& files = section.get("file");
    for (const std::string& file : files.items()) buffer.paths.push_back(member(file));
    if (buffer.paths.empty())
      throw Error({files.place, "no file is named", "name the buffer's file"});
    result_.buffers.push_back(std::move(buffer));
  }

  void connect_buffers(const std::vector<IniEntry>& entries) {
    if (entries.empty() && result_.buffers.size() == 1) {
      for (Device& device : result_.devices) {
        if (device.kind == DeviceClass::kTraceSource) device.buffers = {0};
      }
    }
    // Arm's debugger lists sources here for which it writes no device, so those are no mistake.
    for (const IniEntry& entry : entries) {
      Device* source = find_device(entry.key);
      if (source == nullptr || source->kind != DeviceClass::kTraceSource) continue;
      for (const std::string& name : entry.items()) {
        const std::optional<size_t> buffer = find_buffer(name);
        if (!buffer) {
          problems_.push_back(
              {entry.place, fmt::format("{} writes to {}, which is not a buffer", entry.key, name),
               "use the name= of a buffer that [trace_buffers] lists"});
        } else if (std::ranges::count(source->buffers, *buffer) == 0) {
          source->buffers.push_back(*buffer);
        }
      }
    }
  }

  void connect_cores(const std::vector<IniEntry>& entries) {
    for (const IniEntry& entry : entries) {
      const Device* core = find_device(entry.key);
      for (const std::string& name : entry.items()) {
        Device* source = find_device(name);
        if (source == nullptr || source->buffers.empty()) continue;
        source->memory_unknown = core == nullptr || core->memory_unknown;
        if (core != nullptr) {
          source->core = static_cast<size_t>(core - result_.devices.data());
        } else {
          problems_.push_back({entry.place,
                               fmt::format("{} traces {}, which is not a device", name, entry.key),
                               "use the name= of a core that [device_list] lists"});
        }
      }
    }
  }

  // By its name, or by its location after an @.
  Device* find_device(std::string_view name) {
    for (Device& device : result_.devices) {
      if (name.starts_with('@') ? same_name(device.location, name.substr(1))
                                : same_name(device.name, name))
        return &device;
    }
    return nullptr;
  }

  [[nodiscard]] std::optional<size_t> find_buffer(std::string_view name) const {
    for (size_t i = 0; i < result_.buffers.size(); ++i) {
      if (same_name(result_.buffers[i].name, name)) return i;
    }
    return std::nullopt;
  }

  std::filesystem::path directory_;
  std::vector<Problem>& problems_;
  Description result_;
  size_t dump_count_ = 0;
  std::set<std::string> named_;
};

}  // namespace

Description describe(const std::filesystem::path& snapshot_ini, std::vector<Problem>& problems) {
  return Describer(snapshot_ini.parent_path(), problems).describe(snapshot_ini);
}

}  // namespace unspool::snapshot
