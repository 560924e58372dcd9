// Reads the IN: listings of a QEMU log, which alone say where each block ends.
#include <absl/strings/ascii.h>
#include <elf.h>

#include <algorithm>
#include <set>

#include "base/plain_text.h"
#include "capture/qemu/forms.h"
#include "capture/qemu/guest.h"
#include "protocol/etrace/follower.h"
#include "protocol/etrace/lines.h"
#include "protocol/etrace/log.h"

namespace unspool::qemu {
namespace {

using etrace::LogLine;
using etrace::take;
using etrace::take_number;

// A logger may have put anything before a line, so none is known by how it starts.
bool has_part(std::string_view line, std::string_view part) {
  return line.find(part) != std::string_view::npos;
}

bool is_rule(std::string_view line) { return line.ends_with("----------------"); }

// The guest's own output can have "IN:" in it too.
bool starts_listing(std::string_view line, bool after_rule) {
  const size_t at = line.find("IN:");
  return at == 0 ||
         (after_rule && at != std::string_view::npos && !absl::ascii_isalpha(line[at - 1]));
}

// One IN: listing.
struct Listing {
  bool prefixed = false;
  std::optional<uint64_t> start;
  uint64_t end = 0;
  std::vector<uint8_t> code;
  bool has_code = true;
  size_t group_size = 0;  // of the opcode column's numbers: 2 for T32, and 4 for A32

  void add(std::string_view line) {
    while (!line.empty() && !add_unprefixed(line) && prefixed) line.remove_prefix(1);
  }

  // "0x00010598:  e92d4810  push {r4, fp, lr}", or "OBJD-T: 10482de9" from a QEMU with no
  // disassembler. Some guests' lines have no opcodes; their instructions are all words.
  bool add_unprefixed(std::string_view line) {
    if (start && take(line, "OBJD-T: ")) {
      has_code = true;
      for (; line.size() >= 2; line.remove_prefix(2)) add_number(line.substr(0, 2));
      end = *start + code.size();
      return true;
    }
    uint64_t address = 0;
    if (!line.starts_with("0x") || !take_number(line, address) || !take(line, ":")) return false;
    if (!start) start = address;
    const size_t had = code.size();
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    line = line.substr(0, line.find("  "));
    // If runs of spaces have been made one, only its width tells an opcode from x86's "addb".
    const size_t width = std::min(line.find(' '), line.size());
    while (line.substr(0, line.find(' ')).size() == width && add_number(line.substr(0, width)))
      line.remove_prefix(std::min(line.size(), width + 1));
    has_code &= code.size() != had && address == *start + had;
    end = address + (has_code ? code.size() - had : 4);
    return true;
  }

  bool add_number(std::string_view digits) {
    const size_t size = digits.size() / 2;
    uint64_t value = 0;
    if (digits.size() % 2 != 0 || size > 4 || !take_number(digits, value) || !digits.empty())
      return false;
    for (size_t i = 0; i < size; ++i) code.push_back(static_cast<uint8_t>(value >> 8 * i));
    group_size = size;
    return true;
  }
};

struct LogSurvey {
  etrace::LogIndex index;
  Translations translations;
  std::set<uint64_t> cpus;
  absl::flat_hash_map<uint64_t, uint64_t> unbound;  // the ends of blocks yet to run, by start

  void finish(const Listing& listing, uint64_t offset) {
    if (!listing.start || listing.end - *listing.start - 1 >= etrace::kMaxBlockBytes ||
        listing.end < *listing.start)
      return;
    unbound[*listing.start] = listing.end;
    if (!listing.has_code) return;
    Translation translation{.when = offset, .address = *listing.start};
    if (listing.group_size == 2) translation.encoding = Encoding::kT32;
    if (listing.group_size == 4) translation.encoding = Encoding::kA32;
    translations.add_if_new(translation, listing.code);
  }

  void bind(const LogLine& trace, uint64_t offset, const std::string& file) {
    if (cpus.insert(trace.cpu).second && (cpus.size() > kMaxCpus || trace.cpu > UINT32_MAX))
      refuse_cpus(file);
    if (const auto found = unbound.find(trace.pc); found != unbound.end()) {
      index.extents[trace.host].push_back({offset, trace.pc, found->second});
      unbound.erase(found);
    }
  }

  void read(const std::string& file, std::string_view text) {
    std::optional<Listing> listing;
    bool after_rule = false;
    TextLines lines(text, etrace::kMaxLine);
    while (const std::optional<std::string_view> line = lines.next()) {
      const LogLine trace = LogLine::parse(*line);
      const bool runs = trace.kind == LogLine::Kind::kTrace;
      const bool starts = !runs && starts_listing(*line, after_rule);
      if (!line->empty()) after_rule = !runs && is_rule(*line);
      if (listing && (runs || starts || has_part(*line, "OUT: ["))) {
        finish(*listing, lines.offset());
        listing.reset();
      }
      if (runs) {
        bind(trace, lines.offset(), file);
      } else if (starts) {
        listing = Listing{.prefixed = !line->starts_with("IN:")};
      } else if (has_part(*line, "Linking TBs ")) {
        index.chained = true;
      } else if (listing) {
        listing->add(*line);
      }
    }
  }
};

// The log prints opcodes as numbers, and does not say in which order their bytes lay.
bool is_big_endian(const OpenOptions& options) {
  return std::ranges::any_of(options.elfs, [](const ImageOption& image) {
    const Buffer file = Buffer::map(image.path);
    return file.size() > EI_DATA && file.bytes()[EI_DATA] == ELFDATA2MSB;
  });
}

}  // namespace

bool is_log(std::string_view text) {
  TextLines lines(text.substr(0, 16 << 10), etrace::kMaxLine);
  bool after_rule = false;
  while (const std::optional<std::string_view> line = lines.next()) {
    if (line->find('\0') != std::string_view::npos) return false;
    if (after_rule && starts_listing(*line, true)) return true;
    if (LogLine::parse(*line).kind == LogLine::Kind::kTrace) return true;
    if (!line->empty()) after_rule = is_rule(*line);
  }
  return false;
}

void read_log(const Input& input, const OpenOptions& options, CaptureData& capture) {
  const std::string file = input.path;
  const auto guest = std::make_shared<etrace::Guest>(describe_guest(file, options, capture.code));
  const Buffer text = as_utf8(input.contents);
  LogSurvey survey;
  survey.read(file, as_text(text.bytes()));
  if (survey.index.extents.empty()) {
    throw Error({file,
                 survey.cpus.empty() ? "has no Trace lines, so it does not say which blocks ran"
                                     : "has no IN: listings, so it does not say where blocks end",
                 "run QEMU with -d in_asm,exec,nochain"});
  }
  if (!is_big_endian(options)) settle(survey.translations, 0, file, capture, *guest);

  survey.index.first_cpu = *survey.cpus.begin();
  const auto index = std::make_shared<etrace::LogIndex>(std::move(survey.index));
  const auto bytes = std::make_shared<PlainStream>(text);
  for (const uint64_t cpu : survey.cpus) {
    add_source(file, "qemu-log", bytes->end(), static_cast<uint32_t>(cpu), capture)
        .recordings.push_back({bytes, etrace::make_log_protocol(guest, index, cpu)});
  }
  capture.kind = "QEMU log";
  note_whole_blocks(capture);
  if (index->chained) note_chaining(file, capture);
}

}  // namespace unspool::qemu
