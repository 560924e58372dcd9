#include "capture/open.h"

#include <absl/strings/match.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "capture/btrace/btrace.h"
#include "capture/container.h"
#include "capture/live/listener.h"
#include "capture/live/live_input.h"
#include "capture/lldb/lldb.h"
#include "capture/perf/parts.h"
#include "capture/perf/perf.h"
#include "capture/pt_files/pt_files.h"
#include "capture/qemu/qemu.h"
#include "capture/raw/raw.h"
#include "capture/selection.h"
#include "capture/simple_pt/simple_pt.h"
#include "capture/snapshot/snapshot.h"
#include "capture/stored.h"
#include "capture/ttrace/ttrace.h"
#include "protocol/coresight/layout.h"

namespace unspool {
namespace {

// The first that recognises an input reads it, so bare bytes come last.
constexpr std::array kContainers = {
    Container{.recognises = snapshot::recognises,
              .read = snapshot::read,
              .takes_framing = true,
              .has_parts = true},
    Container{perf::recognises, perf::read},
    Container{perf::recognises_parts, perf::read_parts},
    Container{.recognises = lldb::recognises, .read = lldb::read, .has_parts = true},
    Container{.recognises = simple_pt::recognises, .read = simple_pt::read, .has_parts = true},
    Container{btrace::recognises, btrace::read},
    Container{pt_files::recognises, pt_files::read},
    Container{qemu::recognises, qemu::read},
    Container{ttrace::recognises, ttrace::read},
    Container{.recognises = raw::recognises, .read = raw::read, .takes_framing = true},
};

Problem unrecognised(const Input& input) {
  const std::string place = input.path;
  if (input.is_directory) {
    return {place, "is a directory with no snapshot.ini or other capture in it",
            "name the snapshot's own directory, or a trace file"};
  }
  if (const std::optional<Problem> other = not_a_trace(input)) return *other;
  return {place, "is no kind of capture that is known by its content",
          "if it is a list of addresses, start every line with one, with no heading or log prefix; "
          "if it is bare trace, say which with --protocol, or let `unspool doctor` find out; Intel "
          "PT would have a PSB in it"};
}

const Container* find_container(const Input& input, const OpenOptions& options) {
  for (const Container& container : kContainers) {
    if (container.recognises(input, options)) return &container;
  }
  return nullptr;
}

// A container says its own protocols, and a user who named another should know what was taken.
void note_unused_protocol(const Input& input, const OpenOptions& options, CaptureData& capture) {
  const auto is_named = [&](const Source& source) {
    return absl::EqualsIgnoreCase(source.info.protocol, options.protocol);
  };
  // QEMU's forms have variants, whose names no source has.
  if (options.protocol.empty() || capture.sources.empty() ||
      std::ranges::any_of(capture.sources, is_named) || qemu::recognises(input, options))
    return;
  capture.problems.push_back({input.path,
                              fmt::format("says that its trace is {}, so --protocol {} is not used",
                                          capture.sources.front().info.protocol, options.protocol),
                              "leave it out; it is for bare bytes"});
}

void read_stored(const Input& input, const OpenOptions& options, CaptureData& capture) {
  if (!input.is_directory && input.contents.size() == 0)
    throw Error(
        {input.path, "is empty", "check that tracing was on, and that its buffer was flushed"});
  const Container* container = find_container(input, options);
  if (container == nullptr) throw Error(unrecognised(input));
  container->read(input, options, capture);
  note_unused_protocol(input, options, capture);
  if (!container->takes_framing && !options.framing.empty() &&
      !absl::EqualsIgnoreCase(options.framing, "none")) {
    capture.problems.push_back({input.path,
                                "says how its trace is laid out, so --framing is not used",
                                "leave it out; it is for bare bytes and snapshots"});
  }
  capture.files.push_back(input.path);
  for (const Source& source : capture.sources) capture.files.push_back(source.info.file);
  keep_selected(options.selection, input.path, capture);
}

// Parts of a source, and the start of a ring buffer, can be found only in the whole.
bool can_be_live(const OpenOptions& options) {
  const Selection& selection = options.selection;
  const auto is_head = [](const auto& setting) {
    return absl::EqualsIgnoreCase(setting.first, "HEAD");
  };
  return options.live && !selection.pid && !selection.tid && !selection.time && !selection.last &&
         std::ranges::none_of(options.settings, is_head);
}

// Whether or not the input has a use for them, and before a silent server is waited for.
void check_names(const OpenOptions& options) {
  if (!options.protocol.empty() && !qemu::is_protocol(options.protocol))
    static_cast<void>(protocol_type(options.protocol));
  if (!options.framing.empty()) static_cast<void>(coresight::parse_framing(options.framing));
}

void read_stream(const std::string& name, const OpenOptions& options, CaptureData& capture) {
  const bool socket = live::Channel::is_socket(name);
  std::unique_ptr<live::Channel> channel = live::Channel::open(name, options.stop);

  // With a protocol named, only a container's magic number could say otherwise.
  const size_t enough = options.protocol.empty() ? coresight::kLayoutBytes : 16;
  std::vector<uint8_t> bytes;
  channel->read(bytes, enough);
  const auto deadline = live::Clock::now() + live::kPatience;
  while (bytes.size() < enough && channel->read(bytes, enough, deadline)) {
  }
  const Input head{name, false, Buffer(bytes)};
  const Container* container = bytes.empty() ? nullptr : find_container(head, options);
  if (can_be_live(options) && container == &kContainers.back()) {
    capture.live = std::make_shared<live::LiveInput>(std::move(channel), head, options, capture);
    return;
  }
  // A server's bytes may never end.
  if (socket && container == nullptr && !bytes.empty()) throw Error(unrecognised(head));
  const Input whole{name, false, channel->read_whole(std::move(bytes))};
  if (channel->failure() && whole.contents.size() == 0) throw Error(*channel->failure());
  if (channel->failure()) capture.problems.push_back(*channel->failure());
  read_stored(whole, options, capture);
}

}  // namespace

// Later options cover earlier ones, and raw files cover ELF files: they are the more exact.
void map_images(const OpenOptions& options, CodeMap& code) {
  code.set_symfs(options.symfs);
  for (const ImageOption& elf : options.elfs)
    code.map_elf(0, code.add_image({elf.path, elf.path}, Buffer::map(elf.path)), elf.address);
  for (const ImageOption& raw : options.raws) {
    const Buffer contents = Buffer::map(raw.path);
    if (!raw.address) throw Error({raw.path, "a raw image has no address", "give FILE@ADDRESS"});
    if (contents.size() == 0) throw Error({raw.path, "is empty", "dump the memory again"});
    if (contents.size() > UINT64_MAX - *raw.address) {
      throw Error({raw.path, fmt::format("does not fit in memory at {:#x}", *raw.address),
                   "check the address"});
    }
    code.map(0, {*raw.address, *raw.address + contents.size(), 0,
                 code.add_image({raw.path, raw.path}, contents)});
  }
}

std::optional<Problem> not_a_trace(const Input& input) {
  const std::string_view text = as_text(input.contents.bytes());
  if (text.starts_with("\177ELF")) {
    return Problem{input.path, "is a program, not a trace",
                   "name the trace, and give the program with --elf"};
  }
  for (const std::string_view magic : {"\x28\xb5\x2f\xfd", "\x1f\x8b\x08", "\3757zXZ", "PK\3\4"}) {
    if (text.starts_with(magic)) return Problem{input.path, "is compressed", "unpack it first"};
  }
  return std::nullopt;
}

bool is_bare(const Input& input, const OpenOptions& options) {
  if (input.is_directory || input.contents.size() == 0) return false;
  return std::none_of(kContainers.begin(), kContainers.end() - 1, [&](const Container& container) {
    return container.recognises(input, options);
  });
}

std::filesystem::path directory_of_parts(const Input& input, const OpenOptions& options) {
  if (input.is_directory) return input.path;
  const Container* container =
      input.contents.size() != 0 ? find_container(input, options) : nullptr;
  if (container == nullptr || !container->has_parts) return {};
  return input.path.parent_path() / ".";
}

std::shared_ptr<CaptureData> open_stored(const Input& input, const OpenOptions& options) {
  auto capture = std::make_shared<CaptureData>();
  map_images(options, capture->code);
  read_stored(input, options, *capture);
  return capture;
}

std::shared_ptr<CaptureData> open_capture(const std::string& input, const OpenOptions& options) {
  check_names(options);
  auto capture = std::make_shared<CaptureData>();
  map_images(options, capture->code);
  std::error_code ignored;
  if (input == "-" && std::filesystem::is_regular_file("/dev/stdin", ignored) &&
      lseek(STDIN_FILENO, 0, SEEK_CUR) == 0) {
    read_stored({input, false, Buffer::map("/dev/stdin"), true}, options, *capture);
  } else if (input.starts_with(live::kListen)) {
    qemu::listen(input, options, *capture);
    keep_selected(options.selection, input, *capture);
  } else if (live::Channel::is_one(input)) {
    read_stream(input, options, *capture);
  } else if (std::filesystem::is_directory(input, ignored)) {
    read_stored({input, true}, options, *capture);
  } else {
    read_stored({input, false, Buffer::map(input), true}, options, *capture);
  }
  return capture;
}

}  // namespace unspool
