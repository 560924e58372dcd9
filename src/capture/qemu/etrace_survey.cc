// Hops from header to header of an etrace, to find its CPUs, its code and where it is damaged.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "capture/qemu/forms.h"
#include "capture/qemu/guest.h"
#include "protocol/etrace/etrace.h"
#include "protocol/etrace/follower.h"
#include "protocol/etrace/syncs.h"

namespace unspool::qemu {
namespace {

using etrace::Header;
using etrace::kHeaderSize;
using etrace::Type;

constexpr size_t kMaxParts = 1 << 16;
constexpr uint64_t kInfoHeader = 0x0000'000c'0000'4554;
constexpr uint64_t kBigEndianInfoHeader = 0x0c00'0000'0000'5445;

struct FoundPart {
  etrace::Part part;
  Buffer bytes;
  std::vector<uint16_t> units;
};

class Survey {
 public:
  explicit Survey(const std::string& file) : file_(file) {}

  void add_run(const Buffer& run);

  uint64_t size = 0;
  std::vector<FoundPart> parts;
  std::map<uint16_t, std::vector<uint64_t>> exec_offsets;  // by unit
  Translations translations;
  bool timed = false;

 private:
  [[nodiscard]] Header header(size_t at) const {
    return Header::read(&bytes_[at], found_.part.layout.big_endian);
  }
  [[nodiscard]] size_t after(size_t at) const { return at + kHeaderSize + header(at).length; }
  [[nodiscard]] bool has_header(size_t at) const { return at + kHeaderSize <= bytes_.size(); }
  [[nodiscard]] bool starts_packet(size_t at) const;
  [[nodiscard]] const char* flaw(size_t at) const;
  [[nodiscard]] size_t resume(size_t from, size_t to = SIZE_MAX) const;
  void take(size_t at);
  void take_info(const etrace::View& packet);
  void end_part(const Buffer& run, size_t at);

  const std::string& file_;
  Bytes bytes_;
  FoundPart found_;
};

bool Survey::starts_packet(size_t at) const {
  if (!has_header(at)) return at == bytes_.size();
  return is_etrace(bytes_.subspan(at)) ||
         (header(at).is_known() && etrace::flaw(header(at), found_.part.layout) == nullptr);
}

// Packets of unknown types are skipped, but so that garbage is not, a known one must soon follow.
const char* Survey::flaw(size_t at) const {
  constexpr unsigned kMostUnknown = 64;
  if (const char* detail = etrace::flaw(header(at), found_.part.layout)) return detail;
  if (header(at).is_known()) return nullptr;
  // Nor may it hide real packets.
  const bool hides = resume(at + 1, after(at)) != bytes_.size();
  for (unsigned i = 0; !hides && i < kMostUnknown && has_header(at); ++i) {
    at = after(at);
    if (starts_packet(at)) return nullptr;
  }
  return "no packet starts here: this one's length is wrong, or that of the one before";
}

// The format has no sync point. An INFO will do, or a BARRIER with a packet after it, or an EXEC
// with its BARRIER.
size_t Survey::resume(size_t from, size_t to) const {
  const auto is_barrier = [this](size_t at) {
    return has_header(at) && header(at).type == Type::kBarrier && header(at).length == 0 &&
           starts_packet(at + kHeaderSize);
  };
  for (size_t at = from; at < to && has_header(at); ++at) {
    if (is_etrace(bytes_.subspan(at)) || is_barrier(at)) return at;
    if (header(at).type == Type::kExec && starts_packet(at) && is_barrier(after(at)) &&
        header(after(at)).unit == header(at).unit)
      return at;
  }
  return bytes_.size();
}

void Survey::add_run(const Buffer& run) {
  bytes_ = run.bytes();
  found_ = {.part = {.begin = size}};
  size_t previous = 0;  // the known packet before, if its part has one
  for (size_t at = 0; has_header(at);) {
    if (is_etrace(bytes_.subspan(at))) {
      end_part(run, at);
      found_.part.layout = {.big_endian = load<uint64_t>(&bytes_[at]) == kBigEndianInfoHeader};
      previous = at;
    }
    const char* detail = flaw(at);
    const bool overruns = after(at) > bytes_.size();
    size_t next = detail != nullptr || overruns ? resume(previous + 1) : after(at);
    if (next == at) next = resume(at + 1);
    if (detail == nullptr && (!overruns || next == bytes_.size())) {
      take(at);
      if (header(at).is_known()) previous = at;
      at = next;
      continue;
    }
    // If packets resume inside the one before, its length was the wrong one.
    const size_t damaged = next < at ? previous : at;
    if (detail == nullptr || next < at)
      detail = "this packet's length reaches past the start of later packets";
    found_.part.damage_offset = size + damaged;
    found_.part.damage = {.cause = FaultCause::kBadPacket, .detail = detail};
    end_part(run, next);
    previous = at = next;
  }
  end_part(run, bytes_.size());
  size += bytes_.size();
}

void Survey::take(size_t at) {
  const Header packet = header(at);
  etrace::Layout& layout = found_.part.layout;
  if (packet.type == Type::kExec) {
    std::vector<uint64_t>& offsets = exec_offsets[packet.unit];
    if (exec_offsets.size() > kMaxCpus) refuse_cpus(file_);
    if (etrace::worth_listing(offsets, size + at)) offsets.push_back(size + at);
    if (std::ranges::count(found_.units, packet.unit) == 0) found_.units.push_back(packet.unit);
    timed |= has_header(at + kHeaderSize) && load<uint64_t>(&bytes_[at + kHeaderSize]) != 0;
    return;
  }
  if (after(at) > bytes_.size()) return;
  const etrace::View view(bytes_.subspan(at, after(at) - at), layout.big_endian);
  if (packet.type == Type::kInfo) {
    take_info(view);
  } else if (packet.type == Type::kArch && layout.bits == 0 && view.flaw() == nullptr) {
    layout.bits = view.payload[4];
    found_.part.arch_offset = size + at;
  } else if (packet.type == Type::kTb && view.flaw() == nullptr &&
             view.guest_code().size() <= etrace::kMaxBlockBytes) {
    translations.add_if_new({.when = size + at, .address = view.at<uint64_t>(0)},
                            view.guest_code());
  }
}

void Survey::take_info(const etrace::View& packet) {
  if (const auto major = packet.at<uint16_t>(8); major != 0) {
    throw Error({file_,
                 fmt::format("is an etrace of version {}.{}, and only 0.x is known", major,
                             packet.at<uint16_t>(10)),
                 "use a newer unspool, or record with `unspool record`"});
  }
  found_.part.layout.chained = bit(packet.at<uint64_t>(0), 0);
}

void Survey::end_part(const Buffer& run, size_t at) {
  etrace::Part& part = found_.part;
  part.end = size + at;
  if (part.end == part.begin) return;
  if (parts.size() == kMaxParts) {
    throw Error({file_, fmt::format("has more than {} runs or damaged places", kMaxParts),
                 "check that it is an etrace, and that QEMU ran with -accel tcg,thread=single"});
  }
  found_.bytes = run.part(part.begin - size, part.end - part.begin);
  parts.push_back(found_);
  found_ = {.part = {.begin = part.end, .layout = part.layout}};
}

}  // namespace

bool is_etrace(Bytes bytes) {
  return bytes.size() >= kHeaderSize && (load<uint64_t>(bytes.data()) == kInfoHeader ||
                                         load<uint64_t>(bytes.data()) == kBigEndianInfoHeader);
}

void read_etrace(const std::string& file, std::span<const Buffer> runs, const OpenOptions& options,
                 CaptureData& capture) {
  const auto guest = std::make_shared<etrace::Guest>(describe_guest(file, options, capture.code));
  Survey survey(file);
  for (const Buffer& run : runs) survey.add_run(run);
  const etrace::Layout& layout = survey.parts.front().part.layout;
  settle(survey.translations, layout.bits, file, capture, *guest);

  if (survey.exec_offsets.empty()) survey.exec_offsets[0];
  const auto units = std::make_shared<std::vector<uint16_t>>();
  for (const auto& [unit, offsets] : survey.exec_offsets) units->push_back(unit);
  for (auto& [unit, offsets] : survey.exec_offsets) {
    Source& source = add_source(file, "etrace", survey.size, unit, capture);
    if (survey.timed) source.info.ticks_per_second = 1'000'000'000;
    if (layout.bits != 0) source.info.details = {{"guest", fmt::format("{}-bit", layout.bits)}};
    const auto syncs = std::make_shared<std::vector<uint64_t>>(std::move(offsets));
    for (const FoundPart& found : survey.parts) {
      // Any part may hold its other packets, but thousands of CPUs need not each read them all.
      if (unit != units->front() && std::ranges::count(found.units, unit) == 0 &&
          survey.parts.size() * units->size() > kMaxParts)
        continue;
      source.recordings.push_back(
          {std::make_shared<PlainStream>(found.bytes, found.part.begin),
           etrace::make_protocol({guest, found.part, unit, units->front(), units, syncs})});
    }
  }
  capture.kind = "QEMU etrace";
  if (std::ranges::any_of(survey.parts, [](const auto& each) { return each.part.layout.chained; }))
    note_chaining(file, capture);
}

}  // namespace unspool::qemu
