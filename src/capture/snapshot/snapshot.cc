#include "capture/snapshot/snapshot.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "capture/configure.h"
#include "capture/frame_problems.h"
#include "capture/image_check.h"
#include "capture/selection.h"
#include "capture/snapshot/memory.h"
#include "capture/snapshot/open_buffer.h"
#include "protocol/coresight/layout.h"
#include "protocol/protocol.h"
#include "protocol/registry.h"

namespace unspool::snapshot {
namespace {

struct SourceType {
  std::string_view prefix;  // of the device's type
  std::string_view protocol;
  std::string_view id_register;
  unsigned id_shift = 0;
  bool system_time = true;  // its timestamps are those that all CoreSight sources share
};

constexpr SourceType kSourceTypes[] = {
    {"ETM4", "etm4", "TRCTRACEIDR"},     {"ETMV4", "etm4", "TRCTRACEIDR"},
    {"ETE", "ete", "TRCTRACEIDR"},       {"ETM3", "etm3", "ETMTRACEIDR"},
    {"ETMV3", "etm3", "ETMTRACEIDR"},    {"PTM", "ptm", "ETMTRACEIDR"},
    {"PFT", "ptm", "ETMTRACEIDR"},       {"STM", "stm", "STMTCSR", 16},
    {"ITM", "itm", "ITMTCR", 16, false},
};

const SourceType& type_of(const Device& device) {
  for (const SourceType& type : kSourceTypes) {
    if (same_name(std::string_view(device.type).substr(0, type.prefix.size()), type.prefix))
      return type;
  }
  throw Error(
      {device.file,
       fmt::format("{} is of type \"{}\", which cannot be decoded", device.name, device.type),
       "the types are ETM3, ETM4, ETE, PTM, PFT, STM and ITM, with any version after them"});
}

class SourceMaker {
 public:
  SourceMaker(const Description& description, const OpenOptions& options, CaptureData& capture)
      : description_(description),
        options_(options),
        capture_(capture),
        memory_(description, capture) {
    if (!options.framing.empty()) framing_ = coresight::parse_framing(options.framing);
  }

  void add_all() {
    for (const auto& [name, value] : options_.settings) unread_.insert(absl::AsciiStrToUpper(name));
    const bool check_images = unread_.erase(std::string(kCheckImages)) != 0;
    for (const Device& device : description_.devices) {
      for (const size_t buffer : device.buffers)
        if (!attempt(capture_.problems, [&] { add_source(device, buffer); }))
          point_at_setting(device, capture_.problems.back());
    }
    for (size_t buffer = 0; buffer < description_.buffers.size(); ++buffer)
      report_unclaimed(buffer);
    if (usable_ != 0 && !unread_.empty()) {
      throw Error({"", fmt::format("no source has a setting {}", *unread_.begin()),
                   "check its spelling against the protocol's page of the manual"});
    }
    if (check_images) reject_wrong_images(options_, capture_);
    // Separate buffers may be separate runs.
    capture_.shared_clock = system_time_ && open_.size() == 1;
  }

  // Either a source can be decoded, or the selection is to blame, and the caller explains that.
  [[nodiscard]] bool succeeded() const {
    return usable_ != 0 || (admitted_ == 0 && !capture_.sources.empty());
  }

 private:
  void add_source(const Device& device, size_t index) {
    const TraceBuffer& buffer = description_.buffers[index];
    const SourceType& type = type_of(device);
    const Settings settings = settings_of(device);
    Source source{
        {.name = device.buffers.size() == 1 ? device.name : device.name + "@" + buffer.name,
         .protocol = std::string(type.protocol),
         .buffer = buffer.name,
         .file = buffer.paths.front(),
         .ticks_per_second = description_.ticks_per_second}};
    SourceInfo& info = source.info;
    if (const auto value = settings.number(type.id_register)) {
      info.trace_id = (*value >> type.id_shift) & 0x7f;
      claimed_.emplace(index, *info.trace_id);
    }
    if (device.core) info.cpu = description_.devices[*device.core].cpu;
    if (admits(options_.selection, info)) {
      ++admitted_;
      const OpenBuffer& opened = open(index);
      if (!opened.raw) return;
      opened.frames ? check_trace_id(device, type, info) : check_sole_source(device, info);
      configure(source, device, settings, opened);
      if (opened.frames) claim_second_stream(index, info, settings);
      system_time_ = system_time_ && type.system_time;
      ++usable_;
    }
    capture_.sources.push_back(std::move(source));
  }

  void claim_second_stream(size_t buffer, const SourceInfo& info, const Settings& settings) {
    const auto second_stream = protocol_type(info.protocol).second_stream;
    if (second_stream == nullptr) return;
    if (const auto problem = second_stream(settings, info.file, *info.trace_id + 1)) {
      claimed_.emplace(buffer, *info.trace_id + 1);
      capture_.problems.push_back(*problem);
    }
  }

  // Settings know only their device's file. A complaint that starts with the name of one gets its
  // line, unless the value was the user's.
  void point_at_setting(const Device& device, Problem& problem) const {
    if (problem.place != device.file) return;
    const std::string name = problem.cause.substr(0, problem.cause.find_first_of(" ."));
    for (const IniEntry& entry : device.registers) {
      if (same_name(entry.key, name)) problem.place = entry.place;
    }
    for (const auto& setting : options_.settings) {
      if (same_name(setting.first, name)) problem.place = "--set, for " + device.name;
    }
  }

  [[nodiscard]] Settings settings_of(const Device& device) const {
    Settings settings(device.file);
    for (const IniEntry& entry : device.registers) settings.set(entry.key, entry.value);
    if (device.core && description_.devices[*device.core].profile)
      settings.set("CORE", description_.devices[*device.core].type);
    return with_user_settings(settings, options_);
  }

  void check_trace_id(const Device& device, const SourceType& type, const SourceInfo& info) const {
    if (!info.trace_id || !coresight::is_source_id(*info.trace_id)) {
      throw Error({device.file,
                   fmt::format("{} has no trace ID from 0x1 to 0x6f to find it by in {}",
                               device.name, info.buffer),
                   fmt::format("give {} under [regs]", type.id_register)});
    }
    for (const Source& other : capture_.sources) {
      if (other.recordings.empty() || other.info.buffer != info.buffer ||
          other.info.trace_id != info.trace_id)
        continue;
      throw Error({device.file,
                   fmt::format("{} has trace ID {:#x}, as {} has, and is left out", device.name,
                               *info.trace_id, other.info.name),
                   fmt::format("correct {}", type.id_register)});
    }
  }

  // Otherwise its instructions would be counted once for each.
  void check_sole_source(const Device& device, const SourceInfo& info) const {
    for (const Source& other : capture_.sources) {
      if (other.recordings.empty() || other.info.buffer != info.buffer) continue;
      throw Error({device.file,
                   fmt::format("{} is left out: {} has no frames, so only {} can have written it",
                               device.name, info.buffer, other.info.name),
                   "list only the source that did under [source_buffers]"});
    }
  }

  void configure(Source& source, const Device& device, const Settings& settings,
                 const OpenBuffer& buffer) {
    SourceInfo& info = source.info;
    const std::shared_ptr<const Sideband> sideband = memory_.sideband(device);
    // A protocol that throws has not asked for all that it knows, so no name is then unknown.
    std::set<std::string> unknown = std::exchange(unread_, {});
    const std::shared_ptr<const Protocol> protocol =
        protocol_type(info.protocol).make(settings, sideband);
    const std::vector<std::string> unread = settings.unread();
    std::erase_if(unknown,
                  [&](const std::string& name) { return std::ranges::count(unread, name) == 0; });
    unread_ = std::move(unknown);

    info.space = sideband->first().space;
    info.details = protocol->details();
    const bool names_core =
        std::ranges::any_of(info.details, [](const auto& row) { return row.first == "core"; });
    if (device.core && !names_core)
      info.details.emplace_back("core", description_.devices[*device.core].type);
    info.details.emplace_back("framing", name(buffer.framing));
    source.buffer_bytes = buffer.raw->end();
    source.recordings = {
        {buffer.frames ? buffer.frames->stream(static_cast<uint8_t>(*info.trace_id)) : buffer.raw,
         protocol}};
  }

  const OpenBuffer& open(size_t index) {
    const auto [entry, added] = open_.try_emplace(index);
    OpenBuffer& buffer = entry->second;
    if (added)
      attempt(capture_.problems, [&] {
        buffer = open_buffer(description_.buffers[index], framing_, capture_.problems);
      });
    return buffer;
  }

  void report_unclaimed(size_t index) {
    const TraceBuffer& buffer = description_.buffers[index];
    const auto writes_here = [&](const Device& device) {
      return std::ranges::count(device.buffers, index) != 0;
    };
    if (std::ranges::none_of(description_.devices, writes_here) &&
        admits(options_.selection, {.buffer = buffer.name})) {
      capture_.problems.push_back(
          {description_.metadata_file, "no trace source writes to the buffer " + buffer.name,
           fmt::format("add SOURCE={} under [source_buffers], with the name= of a device",
                       buffer.name)});
    }
    const auto opened = open_.find(index);
    if (opened == open_.end()) return;
    std::vector<uint8_t> ids;
    for (const uint8_t id : opened->second.survey.ids()) {
      if (!claimed_.contains({index, id}) &&
          admits(options_.selection, {.buffer = buffer.name, .trace_id = id}))
        ids.push_back(id);
    }
    if (ids.empty()) return;
    capture_.problems.push_back(
        {buffer.paths.front(),
         fmt::format("no device describes {}, whose bytes are left out", trace_ids(ids)),
         "add its device to the snapshot, unless that part of the buffer is stale memory"});
  }

  const Description& description_;
  const OpenOptions& options_;
  CaptureData& capture_;
  Memory memory_;
  std::optional<coresight::Framing> framing_;      // if the user gave it
  std::map<size_t, OpenBuffer> open_;              // with no bytes if it cannot be read
  std::set<std::pair<size_t, uint32_t>> claimed_;  // buffer and trace ID
  std::set<std::string> unread_;                   // of the user's settings
  size_t admitted_ = 0;
  size_t usable_ = 0;
  bool system_time_ = true;
};

}  // namespace

bool recognises(const Input& input, const OpenOptions& /*options*/) {
  std::error_code ignored;
  if (input.is_directory)
    return std::filesystem::exists(locate(input.path, "snapshot.ini"), ignored);
  const std::string head(as_text(input.contents.part(0, 4096).bytes()));
  return same_name(input.path.filename().native(), "snapshot.ini") ||
         (input.path != "-" && absl::StrContains(absl::AsciiStrToLower(head), "[snapshot]") &&
          !absl::StrContains(head, '\0'));
}

void read(const Input& input, const OpenOptions& options, CaptureData& capture) {
  capture.kind = "Arm debug snapshot";
  std::vector<Problem>& problems = capture.problems;
  Description description;
  const std::string path =
      input.is_directory ? locate(input.path, "snapshot.ini") : input.path.native();
  if (attempt(problems, [&] { description = describe(path, problems); })) {
    capture.files = description.files;
    capture.files.push_back(path);
    SourceMaker maker(description, options, capture);
    maker.add_all();
    if (maker.succeeded()) return;
  }
  if (problems.empty())
    throw Error({path, "describes no trace buffer", "list one in the trace metadata"});
  // One mistake often leads to others, and the last is what left nothing to decode.
  Problem fatal = problems.front();
  if (problems.size() > 1) fatal.remedy += ". Also, " + problems.back().message();
  throw Error(fatal);
}

}  // namespace unspool::snapshot
