#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>

#include "output/put.h"
#include "output/style.h"
#include "unspool/doctor.h"
#include "unspool/text.h"

namespace unspool {
namespace {

class DiagnosisText {
 public:
  DiagnosisText(const Diagnosis& diagnosis, Sink& sink, bool colour)
      : diagnosis_(diagnosis), sink_(sink), palette_(Palette::of(colour)) {}

  void write() {
    sink_ << palette_.bold << printable(diagnosis_.input) << palette_.plain << ": "
          << (diagnosis_.kind.empty() ? "not a trace that can be read" : diagnosis_.kind);
    if (!diagnosis_.kind.empty()) sink_ << ", " << byte_size(diagnosis_.trace_bytes);
    sink_ << (diagnosis_.sampled ? "; the counts below are of samples\n" : "\n");
    write_streams();
    write_images();
    write_losses();
    write_problems();
    write_commands();
  }

 private:
  static constexpr size_t kMostRows = 12;

  void heading(std::string_view words) {
    sink_ << "\n" << palette_.bold << words << palette_.plain << "\n";
  }
  void line(const std::string& words) { sink_ << "  " << printable(words) << "\n"; }
  void write_rest(size_t count, std::string_view noun) {
    if (count > kMostRows)
      line(fmt::format("and {}; --format json has them all", counted(count - kMostRows, noun)));
  }

  static std::string evidence(const StreamFinding& stream) {
    std::string words = stream.confirmed_by_code ? "the code agrees" : "by its packets alone";
    if (!stream.rivals.empty()) {
      const bool same = stream.confidence == Confidence::kCertain;
      words += fmt::format("; {} {}", absl::StrJoin(stream.rivals, " or "),
                           same ? "gives the same instructions" : "fits as well");
    }
    if (!stream.undecided.empty()) words += "; undecided: " + absl::StrJoin(stream.undecided, ", ");
    return words;
  }

  void write_streams() {
    if (diagnosis_.streams.empty()) return;
    heading("Bytes");
    line(diagnosis_.framing == "none"
             ? "framing: none"
             : fmt::format("framing: {}, with the first whole frame at byte {}", diagnosis_.framing,
                           diagnosis_.first_frame));
    Table table({{"trace ID", true},
                 {"searched", true},
                 {"protocol"},
                 {"settings"},
                 {"confidence"},
                 {"evidence"}});
    for (const StreamFinding& stream : diagnosis_.streams) {
      if (stream.protocol.empty()) continue;
      table.add(
          {stream.trace_id ? fmt::format("{:#x}", *stream.trace_id) : "", byte_size(stream.bytes),
           stream.protocol, absl::StrJoin(stream.settings, " ", absl::PairFormatter("=")),
           std::string(name(stream.confidence)), evidence(stream)},
          stream.confidence == Confidence::kAmbiguous ? palette_.yellow : "");
    }
    table.write(sink_, palette_);
  }

  static std::string summary(const ImageFinding& image) {
    const std::string tally =
        fmt::format("{} in {}", counted(image.contradictions, "contradiction"),
                    counted(image.instructions, "instruction"));
    switch (image.verdict) {
      case ImageVerdict::kMatches:
        return "matches the trace over " + counted(image.instructions, "instruction");
      case ImageVerdict::kMissing:
        return "missing, and needed";
      case ImageVerdict::kDisputed:
        return "disputed: " + tally;
      case ImageVerdict::kOtherBuild:
        return "a different build: " + (image.contradictions != 0 ? tally : "by its build ID");
      default:
        return "does not match: " + (image.foreign ? "it is for another kind of processor" : tally);
    }
  }

  void write_image(const ImageFinding& image) {
    sink_ << "  " << (image.verdict == ImageVerdict::kMatches ? "" : palette_.red)
          << printable(image.name) << ": " << summary(image) << palette_.plain << "\n";
    if (image.load_address) {
      line(fmt::format("  loaded at {:#x} ({})", *image.load_address,
                       name(image.address_confidence)));
    }
    if (const std::optional<Disagreement>& first = image.first_disagreement) {
      line(fmt::format("  first disagreement: at {:#x} ({}{}{}), {}+{:#x}", first->address,
                       first->place, first->line.empty() ? "" : ", ", first->line, first->at.file,
                       first->at.offset));
      line("    " + first->cause);
      if (!first->way.empty()) line("    reached through " + absl::StrJoin(first->way, ", "));
    }
    if (const std::optional<CodeShift>& shift = image.shift) {
      line(fmt::format("  from {} on, the code that ran lay {} {} than in this file", shift->from,
                       counted(static_cast<uint64_t>(std::abs(shift->bytes)), "byte"),
                       shift->bytes > 0 ? "later" : "earlier"));
      if (!shift->after.empty()) line(fmt::format("    up to {} it had not moved", shift->after));
    }
  }

  void write_images() {
    std::vector<const ImageFinding*> used;
    for (const ImageFinding& image : diagnosis_.images) {
      if (image.verdict != ImageVerdict::kUnused) used.push_back(&image);
    }
    if (diagnosis_.images.empty()) return;
    std::ranges::stable_sort(used, std::greater{}, [](const ImageFinding* image) {
      return std::pair(image->verdict, image->instructions);
    });
    heading("Images");
    for (size_t i = 0; i < std::min(used.size(), kMostRows); ++i) write_image(*used[i]);
    write_rest(used.size(), "more image");
    if (const size_t unused = diagnosis_.images.size() - used.size())
      line(counted(unused, "image") + " that the trace does not enter");
  }

  void write_losses() {
    const std::vector<LossFinding>& losses = diagnosis_.losses;
    if (losses.empty()) return;
    heading("Lost trace");
    for (const LossFinding& loss : std::span(losses).first(std::min(losses.size(), kMostRows))) {
      std::string where = loss.image;
      if (loss.lowest_address) {
        where += fmt::format("{}{:#x}", where.empty() ? "" : ", ", *loss.lowest_address);
        if (loss.highest_address != *loss.lowest_address)
          where += fmt::format(" to {:#x}", loss.highest_address);
      }
      line(where.empty() ? loss.explanation : fmt::format("{} ({})", loss.explanation, where));
      std::string places;
      for (size_t i = 0; i < loss.places.size(); ++i) {
        const TracePlace& place = loss.places[i];
        const bool same_file = i != 0 && place.file == loss.places[i - 1].file;
        places += fmt::format("{}{}+{:#x}", i == 0 ? "" : ", ", same_file ? "" : place.file,
                              place.offset);
      }
      line(fmt::format("  {}{}, {}at {}", counted(loss.faults, "fault"),
                       loss.bytes == 0 ? "" : ", " + byte_size(loss.bytes),
                       loss.faults > loss.places.size() ? "first " : "", places));
    }
    write_rest(losses.size(), "lesser cause");
  }

  void write_problems() {
    const std::vector<Problem>& problems = diagnosis_.problems;
    if (problems.empty()) return;
    heading("What to change");
    for (const Problem& problem : std::span(problems).first(std::min(problems.size(), kMostRows))) {
      line(fmt::format("{}: {}", problem.place, problem.cause));
      line("  remedy: " + problem.remedy);
    }
    write_rest(problems.size(), "more problem");
  }

  [[nodiscard]] std::string introduction(const Prescription& command) const {
    const bool doubtful = command.confidence == Confidence::kAmbiguous;
    const std::string subject = doubtful ? "The best guess, which is not certain," : "This command";
    if (command.packets_only)
      return subject + " lists the packets (for instructions, ask again with the code that ran):";
    const std::string result =
        fmt::format("gave {} and {}:",
                    command.instructions != 0 ? counted(command.instructions, "instruction")
                                              : counted(command.messages, "message"),
                    counted(command.faults, "fault"));
    return subject + " " + result;
  }

  // The main one comes last, where the eye and `tail -1` find it.
  void write_commands() {
    const std::vector<Prescription>& commands = diagnosis_.commands;
    if (commands.empty()) return;
    if (!diagnosis_.regardless.empty())
      heading("To follow the wrong code regardless, which lists instructions that did not run:");
    for (const Prescription& each : diagnosis_.regardless) line(shell_line(each.arguments));
    if (commands.size() > 1) heading("For the other sources:");
    for (const Prescription& other : std::span(commands).subspan(1))
      line(shell_line(other.arguments));
    const Prescription& main = commands.front();
    heading(introduction(main));
    line(shell_line(main.arguments));
  }

  const Diagnosis& diagnosis_;
  Sink& sink_;
  Palette palette_;
};

}  // namespace

void write_diagnosis_text(const Diagnosis& diagnosis, Sink& sink, bool colour) {
  DiagnosisText(diagnosis, sink, colour).write();
}

}  // namespace unspool
