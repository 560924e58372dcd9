#include "capture/ttrace/ttrace.h"

#include <absl/strings/match.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/plain_text.h"
#include "capture/configure.h"
#include "capture/ttrace/log.h"
#include "capture/ttrace/merge.h"
#include "capture/ttrace/ring.h"
#include "protocol/ttrace/scanner.h"

namespace unspool::ttrace {
namespace {

constexpr size_t kRingHeader = 12;

bool is_named(const OpenOptions& options) {
  return absl::EqualsIgnoreCase(options.protocol, "ttrace");
}

bool has_image_size(Bytes bytes) {
  return bytes.size() % (kRingHeader + kSmallRing) == 0 ||
         bytes.size() % (kRingHeader + kLargeRing) == 0;
}

// So that a large binary trace is not searched. A serial console may start with some noise.
bool looks_like_text(const Buffer& contents) {
  const Buffer head = as_utf8(contents.part(0, 4096));
  const auto is_text = [](uint8_t byte) { return byte >= '\t' && byte < 0x7f; };
  return 4 * static_cast<size_t>(std::ranges::count_if(head.bytes(), is_text)) > 3 * head.size();
}

class Opener {
 public:
  Opener(const Input& input, const OpenOptions& options, CaptureData& capture)
      : file_(input.path), contents_(input.contents), capture_(capture) {
    // Then they are meant for another input.
    if (!options.protocol.empty() && !is_named(options)) return;
    if (!options.framing.empty() && !absl::EqualsIgnoreCase(options.framing, "none"))
      throw Error({file_, "ttrace does not come in CoreSight frames", "leave --framing out"});
    const Settings settings = with_user_settings(Settings(file_), options);
    if (const std::optional<uint64_t> pid = settings.number("PID")) {
      if (*pid > UINT32_MAX) throw Error({file_, "PID has over 32 bits", "check it"});
      pid_ = static_cast<uint32_t>(*pid);
    }
    refuse_unread(settings, options, "ttrace");
  }

  void open() {
    const Bytes bytes = contents_.bytes();
    const Buffer narrow = looks_like_text(contents_) ? as_utf8(contents_) : contents_;
    const std::string_view text = as_text(narrow.bytes());
    const bool has_log = is_log(text);
    if (!has_log && !starts_with_ring(bytes) && starts_with_items(bytes) &&
        !(has_image_size(bytes) && !starts_with_items(bytes, SIZE_MAX)))
      return open_items();

    std::vector<Dump> rings = find_rings(bytes, file_, capture_.problems);
    // A dump of memory has the driver's own strings in it, and so looks like a log too.
    const auto is_empty = [](const Dump& ring) { return ring.stretches.front().bytes.empty(); };
    if (has_log && std::ranges::all_of(rings, is_empty)) return open_log(text);
    if (rings.empty() && has_image_size(bytes) && bytes.size() <= kRingHeader + kLargeRing) {
      capture_.problems.push_back(
          {file_, "the ring's offsets do not add up, so all its items are taken, stale ones too",
           "dump it again, from the write offset that starts it"});
      rings.push_back({{}, {{file_, {bytes.begin() + kRingHeader, bytes.end()}, true, true}}});
    }
    if (rings.empty()) return open_items();
    capture_.kind = "PowerVR Timed Trace ring";
    add_merged("ttrace", std::move(rings));
  }

 private:
  void open_log(std::string_view text) {
    capture_.kind = "kernel log with PowerVR Timed Trace";
    std::vector<std::vector<Dump>> boots = read_log(text, file_, capture_.problems);
    const auto is_unnamed = [](const Dump& dump) { return !dump.pid; };
    const auto has_unnamed = [&](const auto& boot) {
      return std::ranges::any_of(boot, is_unnamed);
    };
    if (pid_ && std::ranges::none_of(boots, has_unnamed)) {
      capture_.problems.push_back({file_, "names each buffer's process, so PID is not used",
                                   "to keep one process, give --pid"});
    }
    for (size_t i = 0; i < boots.size(); ++i)
      add_merged(boots.size() == 1 ? "ttrace" : fmt::format("boot{}", i + 1), std::move(boots[i]));
    if (boots.empty())
      throw Error(
          {file_, "no line of its Timed Trace can be read", "use the log as it was printed"});
  }

  void open_items() {
    if (looks_like_text(contents_)) {
      throw Error({file_, "is text with no \"TTB for PID\" in it",
                   "give the log of a driver built with TTRACE=1, after its debug dump"});
    }
    capture_.kind = "bare trace";
    add("ttrace", contents_, {{0, pid_.value_or(0), pid_ ? add_process(*pid_, capture_) : 0}});
  }

  void add_merged(const std::string& name, std::vector<Dump> dumps) {
    for (Dump& dump : dumps)
      if (!dump.pid) dump.pid = pid_;
    Merged merged = merge(dumps, capture_);
    add(name, Buffer(std::move(merged.items)), std::move(merged.turns)).details = {
        {"buffers", std::to_string(dumps.size())},
        {"repeated items", std::to_string(merged.repeated)}};
  }

  SourceInfo& add(const std::string& name, const Buffer& items, std::vector<Turn> turns) {
    const SourceInfo info{.name = name,
                          .protocol = "ttrace",
                          .buffer = name,
                          .file = file_,
                          .thread = turns.empty() ? 0 : turns.front().thread,
                          .ticks_per_second = 1'000'000};
    const Recording recording{std::make_shared<PlainStream>(items), make_merged(std::move(turns))};
    return capture_.sources.emplace_back(Source{info, {recording}, items.size()}).info;
  }

  std::string file_;
  Buffer contents_;
  CaptureData& capture_;
  std::optional<uint32_t> pid_;  // of the buffers that name none
};

}  // namespace

bool recognises(const Input& input, const OpenOptions& options) {
  if (input.is_directory) return false;
  if (is_named(options)) return true;
  const Bytes bytes = input.contents.bytes();
  return looks_like_text(input.contents) ? is_log(as_text(as_utf8(input.contents).bytes()))
                                         : has_image_size(bytes) && starts_with_ring(bytes);
}

void read(const Input& input, const OpenOptions& options, CaptureData& capture) {
  Opener(input, options, capture).open();
}

}  // namespace unspool::ttrace
