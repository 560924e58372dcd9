#include "analysis/doctor/advice.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "capture/frame_problems.h"

namespace unspool::doctor {
namespace {

void advise_on_hints(const OpenOptions& given, Diagnosis& diagnosis) {
  if (diagnosis.commands.empty() || diagnosis.streams.empty()) return;
  const auto drop = [&](bool kept, const std::string& option) {
    if (kept) return;
    diagnosis.problems.push_back(
        {diagnosis.input, option + " does not fit the trace", "use the command below"});
  };
  const auto in_some = [&](const auto& has) {
    return std::ranges::any_of(diagnosis.commands, has, &Prescription::options);
  };
  drop(given.protocol.empty() || in_some([&](const OpenOptions& used) {
         return absl::EqualsIgnoreCase(used.protocol, given.protocol);
       }),
       "--protocol " + given.protocol);
  drop(given.framing.empty() || absl::EqualsIgnoreCase(diagnosis.framing, given.framing),
       "--framing " + given.framing);
  for (const auto& setting : given.settings) {
    drop(in_some([&](const OpenOptions& used) {
           const auto found = used.settings.find(absl::AsciiStrToUpper(setting.first));
           return found != used.settings.end() && found->second == setting.second;
         }),
         fmt::format("--set {}={}", setting.first, setting.second));
  }
}

void advise_on_streams(Diagnosis& diagnosis) {
  constexpr size_t kMostRealIds = 16;
  std::vector<uint8_t> unknown;
  bool open = false;
  bool unconfirmed = false;
  for (const StreamFinding& stream : diagnosis.streams) {
    if (stream.protocol.empty() && stream.trace_id)
      unknown.push_back(static_cast<uint8_t>(*stream.trace_id));
    if (stream.confidence != Confidence::kAmbiguous) continue;
    open = true;
    unconfirmed |= !stream.confirmed_by_code;
  }
  if (unknown.size() > kMostRealIds) {
    diagnosis.problems.push_back(
        {diagnosis.input,
         fmt::format(
             "a part of it is not whole frames: that gives {} trace IDs which fit no protocol",
             unknown.size()),
         "unless that part is stale memory, bytes were lost or added: read the buffer again, and "
         "copy it as binary"});
  } else if (!unknown.empty()) {
    diagnosis.problems.push_back(
        {diagnosis.input, fmt::format("no protocol fits the bytes of {}", trace_ids(unknown)),
         "unless they are stale memory, record for longer or with a shorter synchronisation "
         "period, so that they have a sync point"});
  }
  if (open) {
    diagnosis.problems.push_back(
        {diagnosis.input, "the evidence is ambiguous, so the command may be wrong",
         fmt::format("give --protocol and the trace unit's registers (--set) if you know them; "
                     "else {}",
                     unconfirmed ? "the code that ran, or a longer trace" : "a longer trace")});
  }
}

void advise_on_image(const ImageFinding& image, bool lacks_code, std::vector<Problem>& problems) {
  const auto add = [&](const char* cause, const char* remedy) {
    problems.push_back({image.name, cause, remedy});
  };
  switch (image.verdict) {
    case ImageVerdict::kMissing:
      return add("is missing",
                 "put the file that ran in its place or under --symfs, or give it with --elf or "
                 "--raw");
    case ImageVerdict::kOtherBuild:
      return add("is a different build from the one that ran, or was patched as it ran",
                 "supply the exact file that ran, or a dump of its memory, or record again with "
                 "this one");
    case ImageVerdict::kWrong:
      return add(image.foreign ? "is built for another kind of processor"
                               : "is not the code that ran at these addresses",
                 "supply the exact code that ran, at the address it ran from");
    case ImageVerdict::kDisputed:
      return add(
          "disagrees with the trace in places: either the trace is damaged there, or this "
          "is a slightly different build",
          "compare it with the file that ran, and check that the trace was copied whole");
    case ImageVerdict::kUnused:
      if (lacks_code) {
        add("is not where the trace went, and fits none of its addresses",
            "check that it is the build that ran and that no later image covers it, and say where "
            "it was loaded with FILE@ADDRESS");
      }
      return;
    case ImageVerdict::kMatches:
      if (image.address_confidence == Confidence::kAmbiguous)
        add("fits at more than one address", "say where it was loaded, with FILE@ADDRESS");
  }
}

void advise_on_losses(Diagnosis& diagnosis) {
  const bool wrong_code = std::ranges::any_of(
      diagnosis.images, [](const ImageFinding& image) { return image.contradictions != 0; });
  std::set<FaultCause> advised;
  for (const LossFinding& loss : diagnosis.losses) {
    // A buffer starts and ends where it will, and wrong code loses its way.
    const bool at_edge = loss.cause == FaultCause::kNoSync || loss.cause == FaultCause::kCutPacket;
    const bool astray =
        loss.cause == FaultCause::kUnknownAddress || loss.cause == FaultCause::kReturnStackEmpty;
    if ((at_edge && 4 * loss.bytes < diagnosis.trace_bytes) || (astray && wrong_code)) continue;
    // Those in an image have their advice already.
    if (!loss.image.empty() || is_mismatch(loss.cause) || !advised.insert(loss.cause).second)
      continue;
    const TracePlace& first = loss.places.front();
    std::string cause = loss.explanation;
    if (loss.cause == FaultCause::kNoCode && loss.lowest_address) {
      cause = fmt::format("there is no code for {:#x}", *loss.lowest_address);
      if (loss.highest_address != *loss.lowest_address)
        cause += fmt::format(" to {:#x}", loss.highest_address);
    }
    diagnosis.problems.push_back({fmt::format("{}+{:#x}", first.file, first.offset), cause,
                                  std::string(remedy(loss.cause))});
  }
}

}  // namespace

void advise(const OpenOptions& given, Diagnosis& diagnosis) {
  advise_on_hints(given, diagnosis);
  advise_on_streams(diagnosis);
  const bool lacks_code =
      std::ranges::count(diagnosis.losses, FaultCause::kNoCode, &LossFinding::cause) != 0;
  for (const ImageFinding& image : diagnosis.images) {
    const bool named = std::ranges::count(given.elfs, image.name, &ImageOption::path) != 0;
    advise_on_image(image, lacks_code && named, diagnosis.problems);
  }
  const auto is_unconfirmed = [](const StreamFinding& stream) {
    return !stream.confirmed_by_code && !stream.undecided.empty();
  };
  const auto is_unexplained = [](const ImageFinding& image) {
    return image.verdict == ImageVerdict::kWrong && !image.foreign && !image.shift;
  };
  if (std::ranges::any_of(diagnosis.images, is_unexplained) &&
      std::ranges::any_of(diagnosis.streams, is_unconfirmed)) {
    diagnosis.problems.push_back(
        {diagnosis.input, "no setting that was tried makes the trace agree with the code",
         "if the code is right, give the trace unit's registers with --set"});
  }
  advise_on_losses(diagnosis);
  if (diagnosis.commands.empty() && diagnosis.problems.empty()) {
    diagnosis.problems.push_back(
        {diagnosis.input,
         diagnosis.trace_bytes == 0 ? "the trace is empty"
                                    : "the trace holds no instruction, message or event",
         "check that tracing was on, that its filters admit the code that ran, and that the buffer "
         "was flushed before it was read"});
  }
}

}  // namespace unspool::doctor
