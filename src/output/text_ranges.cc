#include "output/text_ranges.h"

#include <fmt/core.h>

#include <algorithm>

#include "output/annotation.h"
#include "output/put.h"
#include "unspool/text.h"

namespace unspool {
namespace {

// How a range ends.
std::string_view exit_words(const Range& range) {
  if (range.sample) return range.count == 0 ? "sample, asleep" : "sample";
  if (range.no_path) return "path unknown";
  if (range.conditional && !range.taken) return is_branch(range.last) ? "not taken" : "skipped";
  switch (range.last) {
    case InstructionKind::kOther:
      return "";
    case InstructionKind::kJump:
      return range.conditional ? "taken" : "jump";
    case InstructionKind::kIndirectJump:
      return "indirect jump";
    case InstructionKind::kIndirectCall:
      return "indirect call";
    case InstructionKind::kExceptionReturn:
      return "exc. return";
    case InstructionKind::kFarJump:
      return "far jump";
    case InstructionKind::kFarCall:
      return "far call";
    case InstructionKind::kInstructionBarrier:
    case InstructionKind::kDataBarrier:
      return "barrier";
    case InstructionKind::kTransactionStart:
      return "transaction";
    default:
      return name(range.last);
  }
}

}  // namespace

TextRanges::TextRanges(const Capture& capture, const Places& places, const ListingOptions& options,
                       size_t margin)
    : code_(capture.code()),
      places_(places),
      options_(options),
      palette_(Palette::of(options.colour)),
      indent_(margin + 2, ' ') {
  // Only the alignment depends on this, and later spaces are much like the first.
  constexpr SpaceId kSpacesSeen = 64;
  for (SpaceId space = 0; space < std::min(code_.space_count(), kSpacesSeen); ++space)
    for (const MappingInfo& mapping : code_.mappings(space))
      address_width_ = std::max(address_width_, hex_digits(mapping.end));
}

std::string TextRanges::heading() const {
  if (code_.images().empty()) return "element";
  return fmt::format("{:>{}} {:>{}}  count  {:<13}  place", "start", address_width_, "end",
                     address_width_, "exit");
}

std::string TextRanges::lines(SpaceId space, const Range& range) {
  const std::string place =
      range.count == 0 && range.sample ? "" : printable(places_.name(space, range.start));
  const bool leaves_function = range.taken && (is_call(range.last) || is_indirect(range.last));
  std::string text =
      fmt::format("{:>{}x} {:>{}x}  {:>5}  {}{:<{}}{}", range.start, address_width_, range.end,
                  address_width_, range.count, leaves_function ? palette_.green : "",
                  exit_words(range), place.empty() ? 0 : 15, leaves_function ? palette_.plain : "");
  if (!place.empty()) text += fmt::format("{}{}{}", palette_.bold, place, palette_.plain);
  text.erase(text.find_last_not_of(' ') + 1);
  text += '\n';
  for (const auto& [address, disassembly, frames] : annotate(code_, space, range, options_)) {
    if (!frames.empty()) text += source_line(space, address, frames);
    if (!disassembly.empty())
      text += fmt::format("{}{}{:>{}x}{}  {}\n", indent_, palette_.dim, address, address_width_,
                          palette_.plain, inline_text(disassembly));
  }
  return text;
}

std::string TextRanges::source_line(SpaceId space, uint64_t address,
                                    const std::vector<SourceFrame>& frames) {
  const SourceFrame& inner = frames.front();
  const auto mapping = code_.mapping(space, address);
  const std::string image = mapping ? places_.image(mapping->image).path : "";
  const std::string statement = inline_text(files_.line(image, inner.file, inner.line));
  std::string text =
      fmt::format("{}{}{}:{}{}{}{}", indent_, palette_.cyan, printable(base_name(inner.file)),
                  inner.line, palette_.plain, statement.empty() ? "" : "  ", statement);
  if (frames.size() > 1) {
    std::string chain = demangle(inner.function) + ", inlined";
    for (size_t i = 1; i < frames.size(); ++i)
      chain += fmt::format(" in {}:{}", demangle(frames[i].function), frames[i].line);
    text += fmt::format("  {}({}){}", palette_.dim, printable(chain), palette_.plain);
  }
  return text + '\n';
}

}  // namespace unspool
