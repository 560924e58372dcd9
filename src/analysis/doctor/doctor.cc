#include "unspool/doctor.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <filesystem>
#include <map>

#include "analysis/doctor/advice.h"
#include "analysis/doctor/bare.h"
#include "analysis/doctor/command.h"
#include "analysis/doctor/images.h"
#include "analysis/doctor/sample.h"
#include "capture/image_check.h"
#include "capture/live/channel.h"
#include "capture/live/listener.h"
#include "capture/stored.h"
#include "protocol/guesswork.h"
#include "protocol/registry.h"
#include "unspool/capture.h"

namespace unspool {
namespace doctor {
namespace {

// A sender may never stop, so a stream is read only for so long.
Buffer stream_sample(const std::string& name, const OpenOptions& options, bool& cut) {
  constexpr auto kListeningTime = std::chrono::seconds(10);
  const std::unique_ptr<live::Channel> channel = live::Channel::open(name, options.stop);
  std::vector<uint8_t> bytes;
  constexpr size_t kStep = 1 << 20;
  channel->read(bytes, kStep);
  const auto deadline = live::Clock::now() + kListeningTime;
  while (bytes.size() < kExaminedBytes && live::Clock::now() < deadline &&
         channel->read(bytes, kStep, deadline)) {
  }
  if (channel->failure() && bytes.empty()) throw Error(*channel->failure());
  cut = !channel->ended();
  return Buffer(std::move(bytes));
}

Input load(const std::string& name, const OpenOptions& options, bool& cut) {
  if (name.starts_with(live::kListen))
    throw Error({name, "cannot be diagnosed as it arrives", "record to a file, and name that"});
  if (live::Channel::is_one(name)) return {name, false, stream_sample(name, options, cut)};
  std::error_code ignored;
  if (std::filesystem::is_directory(name, ignored)) return {name, true};
  return {name, false, Buffer::map(name)};
}

bool has_packets(const std::shared_ptr<CaptureData>& data) {
  Reader reader = Capture(data).read({.threads = 1, .order = Order::kBySource, .packets = true});
  while (const std::optional<Batch> batch = reader.next()) {
    if (std::ranges::count(batch->elements, ElementKind::kPacket, &Element::kind) != 0) return true;
  }
  return false;
}

std::string_view first_text(const Input& input) {
  return as_text(input.contents.part(0, 4096).bytes());
}

Problem no_protocol_fits(const Input& input) {
  const auto is_text = [](unsigned char letter) {
    return absl::ascii_isprint(letter) || absl::ascii_isspace(letter);
  };
  if (std::ranges::all_of(first_text(input), is_text)) {
    return {input.path, "is text, and of no format that is known",
            "if it is a dump of trace in hex, turn it into bytes first, as `xxd -r` does"};
  }
  return {input.path, "no protocol fits these bytes, with or without CoreSight frames",
          "if they are trace, record enough to hold a sync point or shorten the synchronisation "
          "period, and check the port's width, clock or baud rate, and the order of the bytes"};
}

// Nothing but the code tells a list of addresses from any other list of numbers.
bool may_be_other_numbers(const Input& input, const Observations& seen) {
  if (input.is_directory ||
      first_text(input).find_first_not_of("0123456789abcdefxABCDEFX:, \t\r\n") != std::string::npos)
    return false;
  uint64_t without_code = 0;
  for (const LossFinding& loss : seen.losses)
    without_code += loss.cause == FaultCause::kNoCode ? loss.bytes : 0;
  return seen.instructions == 0 || 2 * without_code > input.contents.size();
}

// Wrong code can lose its way before it is contradicted, and a short trace gives it no more tries.
bool is_doubtful(const Observations& seen) {
  uint64_t ranges = 0;
  for (const ImageRecord& image : seen.images) ranges += image.ranges;
  return std::ranges::any_of(seen.images, [&](const ImageRecord& image) {
    const bool lost_early = image.astray && ranges < Agreement::kLeastRangesPerMismatch;
    return image.ranges != 0 && (lost_early || !image.mostly_agrees());
  });
}

class Examination {
 public:
  Examination(const std::string& name, OpenOptions options)
      : options_(std::move(options)),
        diagnosis_{.input = name},
        input_(load(name, options_, diagnosis_.sampled)),
        bare_(is_bare(input_, options_)),
        subject_(input_, bare_) {}

  Diagnosis run() && {
    const OpenOptions given = options_;
    CodeMap code;
    map_images(options_, code);
    diagnosis_.files = {diagnosis_.input};
    for (const ImageInfo& image : code.images()) diagnosis_.files.push_back(image.path);
    diagnosis_.trace_bytes = input_.contents.size();
    if (bare_ && !options_.protocol.empty()) static_cast<void>(protocol_type(options_.protocol));
    if (!options_.framing.empty()) static_cast<void>(coresight::parse_framing(options_.framing));
    try {
      bare_ ? examine_bare() : examine_container();
    } catch (const Error& error) {
      if (error.problem().place.empty()) throw;  // the options are to blame
      diagnosis_.problems.push_back(error.problem());
      diagnosis_.unread_directory = directory_of_parts(input_, options_);
    }
    conclude();
    advise(given, diagnosis_);
    return std::move(diagnosis_);
  }

 private:
  void examine_container() {
    locate_images({&options_, 1});
    const Diagnosis before = diagnosis_;
    const bool follows_wrong_code = examine(options_);
    if (!follows_wrong_code || std::ranges::any_of(options_.settings, is_about_checking)) return;
    // Not every container leaves a wrong image out unasked.
    options_.settings.emplace(kCheckImages, "1");
    try {
      static_cast<void>(subject_.open(options_, kExaminedBytes));
    } catch (const Error&) {
      return;
    }
    diagnosis_ = before;
    examine(options_);
  }

  void examine_bare() {
    if (const std::optional<Problem> problem = not_a_trace(input_)) throw Error(*problem);
    BarePlan plan = plan_bare(input_, options_);
    if (plan.ways.empty()) throw Error(no_protocol_fits(input_));
    std::vector<OpenOptions> ways = plan.ways;
    ways.insert(ways.end(), plan.other_ways.begin(), plan.other_ways.end());
    std::erase_if(ways, [](const auto& way) { return !guesswork_for(way.protocol)->follows_code; });
    // With the code in its place, it can choose among the guesses.
    if (locate_images(ways)) {
      if (BarePlan better = plan_bare(input_, options_); !better.ways.empty())
        plan = std::move(better);
    }
    diagnosis_.framing = coresight::name(plan.layout.framing);
    diagnosis_.first_frame = plan.layout.skip;
    diagnosis_.streams = plan.streams;
    for (const OpenOptions& way : plan.ways) examine(way);
  }

  // Moves the ELF files of `options_` to where any of `ways` shows them to be. True if one moved.
  bool locate_images(std::span<const OpenOptions> ways) {
    constexpr size_t kMostWays = 4;
    for (size_t index = 0; index < options_.elfs.size(); ++index) {
      for (OpenOptions way : ways.first(std::min(ways.size(), kMostWays))) {
        way.elfs = options_.elfs;
        const std::optional<LoadAddress> found = find_load_address(subject_, way, index);
        if (!found || found->address == options_.elfs[index].address) continue;
        options_.elfs[index].address = found->address;
        addresses_[index] = *found;
        break;
      }
    }
    return !addresses_.empty();
  }

  [[nodiscard]] Confidence confidence_in(const OpenOptions& way, const Observations& seen) const {
    Confidence least = Confidence::kCertain;
    for (const StreamFinding& stream : diagnosis_.streams) {
      if (stream.protocol == way.protocol) least = std::min(least, stream.confidence);
    }
    for (const auto& [index, found] : addresses_) least = std::min(least, found.confidence);
    return is_doubtful(seen) || may_be_other_numbers(input_, seen) ? Confidence::kAmbiguous : least;
  }

  [[nodiscard]] Prescription prescription(const OpenOptions& way, const Capture& capture,
                                          const Observations& seen) const {
    Prescription command{.options = way,
                         .instructions = seen.instructions,
                         .messages = seen.messages,
                         .faults = seen.faults,
                         .confidence = confidence_in(way, seen)};
    // Events among instructions that could not be followed are not what the trace is for.
    command.packets_only =
        seen.instructions == 0 && (seen.messages == 0 || !seen.without_code.empty());
    command.options.stop = nullptr;
    command.arguments =
        arguments_for(command.packets_only ? "packets" : "decode", diagnosis_.input, way);
    for (const SourceInfo& source : capture.sources()) command.sources.push_back(source.name);
    return command;
  }

  // True if `way` lists instructions from an image that the trace condemns.
  bool examine(const OpenOptions& way) {
    const std::shared_ptr<CaptureData> data = subject_.open(way, kExaminedBytes);
    const Capture capture(data);
    diagnosis_.kind = capture.kind();
    diagnosis_.files.insert(diagnosis_.files.end(), data->files.begin(), data->files.end());
    if (!bare_) {
      diagnosis_.trace_bytes = capture.trace_bytes();
      diagnosis_.problems = data->problems;
    }
    const Observations seen = observe(data, kExaminedBytes);
    diagnosis_.sampled |= seen.sampled || subject_.is_cut(way, kExaminedBytes);
    diagnosis_.losses.insert(diagnosis_.losses.end(), seen.losses.begin(), seen.losses.end());
    if (may_be_other_numbers(input_, seen)) {
      diagnosis_.problems.push_back({diagnosis_.input,
                                     "is taken for a list of addresses, but no code bears that out",
                                     "give the code that ran; or, if it is a dump of trace in hex, "
                                     "turn it into bytes first"});
    }
    const bool rejected = std::ranges::any_of(seen.images, [](const ImageRecord& image) {
      return image.needed && image.info.status == ImageStatus::kMismatched;
    });
    const Observations unchecked =
        rejected ? observe(subject_.open_unchecked(way, kExaminedBytes), kExaminedBytes) : seen;
    judge_images(way, unchecked);

    const Prescription command = prescription(way, capture, seen);
    if (command.packets_only && (seen.without_code.empty() || !has_packets(data))) return false;
    diagnosis_.commands.push_back(command);
    if (command.packets_only && unchecked.instructions != 0 &&
        std::ranges::none_of(unchecked.images, &ImageRecord::foreign))
      diagnosis_.regardless.push_back(prescription(without_check(way), capture, unchecked));
    return std::ranges::any_of(seen.images, [](const ImageRecord& image) {
      return image.ranges != 0 && image.condemns();
    });
  }

  void judge_images(const OpenOptions& way, const Observations& seen) {
    constexpr size_t kMostCompared = 8;
    size_t compared = 0;
    diagnosis_.images.resize(std::max(diagnosis_.images.size(), seen.images.size()));
    for (uint32_t index = 0; index < seen.images.size(); ++index) {
      const ImageRecord& record = seen.images[index];
      if (!record.info.path.empty()) diagnosis_.files.push_back(record.info.path);
      const bool compare = record.mismatches != 0 && compared++ < kMostCompared;
      ImageFinding found = judge_image(subject_, way, seen, index, compare);

      // Each command sees the same images, and the worst that any of them finds stands.
      ImageFinding& known = diagnosis_.images[index];
      const uint64_t instructions = known.instructions + found.instructions;
      const uint64_t contradictions = known.contradictions + found.contradictions;
      if (known.verdict == ImageVerdict::kUnused ||
          (found.verdict > known.verdict && found.verdict != ImageVerdict::kUnused))
        known = std::move(found);
      known.instructions = instructions;
      known.contradictions = contradictions;
    }
  }

  void conclude() {
    for (const auto& [index, found] : addresses_) {
      if (index >= diagnosis_.images.size()) continue;
      diagnosis_.images[index].load_address = found.address;
      diagnosis_.images[index].address_confidence = found.confidence;
    }
    std::ranges::stable_sort(diagnosis_.losses, std::greater{}, &LossFinding::bytes);
    std::ranges::stable_sort(diagnosis_.commands, {}, [](const Prescription& command) {
      return std::pair(command.packets_only, command.instructions == 0);
    });
    if (diagnosis_.commands.empty()) return;
    diagnosis_.confidence =
        std::ranges::min(diagnosis_.commands, {}, &Prescription::confidence).confidence;
  }

  OpenOptions options_;
  Diagnosis diagnosis_;
  Input input_;
  bool bare_;
  Subject subject_;
  std::map<size_t, LoadAddress> addresses_;  // by index in options_.elfs
};

}  // namespace
}  // namespace doctor

Diagnosis diagnose(const std::string& input, const OpenOptions& options) {
  OpenOptions whole = options;
  const Selection& given = options.selection;
  whole.selection = {given.buffer, given.trace_id, given.cpu, given.pid, given.tid};
  whole.live = false;
  return doctor::Examination(input, std::move(whole)).run();
}

std::string_view name(Confidence confidence) {
  constexpr std::array kNames = {"none", "ambiguous", "likely", "certain"};
  return kNames[static_cast<size_t>(confidence)];
}

std::string_view name(ImageVerdict verdict) {
  constexpr std::array kNames = {"matches",  "unused",          "missing",
                                 "disputed", "different_build", "wrong"};
  return kNames[static_cast<size_t>(verdict)];
}

}  // namespace unspool
