#include "analysis/doctor/landmarks.h"

#include <absl/container/flat_hash_map.h>
#include <elf.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

namespace unspool::doctor {
namespace {

constexpr uint64_t kPage = 4096;
constexpr uint64_t kMostCode = 64 << 20;
// Addresses are compared in groups of neighbours, which are likely to have moved together.
constexpr size_t kGroup = 32;
constexpr int64_t kFurthestShift = 16 << 10;

std::vector<ElfSegment> code_parts(const ElfFile& elf) {
  std::vector<ElfSegment> parts;
  for (const ElfSection& section : elf.sections()) {
    if ((section.flags & SHF_EXECINSTR) != 0)
      parts.push_back({section.address, section.offset, section.size, true});
  }
  if (parts.empty()) parts = elf.segments();
  std::erase_if(parts, std::not_fn(&ElfSegment::executable));
  return parts;
}

void sweep(const CodeMap& code, uint64_t start, Bytes bytes, Isa isa,
           std::vector<uint64_t>& places) {
  constexpr uint64_t kFunctionAlignment = 16;
  places.push_back(start);
  if (const Isa marked = code.isa(0, start); marked != Isa::kUnknown) isa = marked;
  for (uint64_t at = 0; at < bytes.size() && is_walked(isa);) {
    const Instruction instruction = classify(isa, bytes.subspan(at), start + at);
    at += std::max<uint64_t>(instruction.size, 1);
    if (!is_branch(instruction.kind)) continue;
    const uint64_t next = start + at;
    if (!is_indirect(instruction.kind)) places.push_back(instruction.target);
    if (instruction.conditional) continue;
    places.push_back(next);
    if (is_call(instruction.kind)) continue;
    places.push_back((next + kFunctionAlignment - 1) & ~(kFunctionAlignment - 1));
    if (const Isa marked = code.isa(0, next); is_walked(marked)) isa = marked;
    // A32 after T32 starts at the next word.
    if (isa == Isa::kA32) at += next % 4;
  }
}

}  // namespace

void map_unmoved(const std::string& path, const Buffer& contents, CodeMap& code) {
  const uint32_t image = code.add_image({path, path}, contents);
  if (ElfFile::open(contents))
    code.map_elf(0, image);
  else
    code.map(0, {0, contents.size(), 0, image});
}

std::optional<Landmarks> Landmarks::of(const Buffer& contents) {
  const std::optional<ElfFile> elf = ElfFile::open(contents);
  if (!elf || elf->segments().empty() || !is_walked(elf->isa())) return std::nullopt;
  CodeMap code;
  map_unmoved("", contents, code);
  std::optional<Landmarks> result = of_parts(contents, code, code_parts(*elf), elf->isa());
  if (!result) return std::nullopt;
  result->lowest_segment_ = std::ranges::min(elf->segments(), {}, &ElfSegment::address).address;
  result->position_independent_ = elf->type() == ET_DYN;
  return result;
}

std::optional<Landmarks> Landmarks::of_dump(const Buffer& contents, Isa isa) {
  CodeMap code;
  map_unmoved("", contents, code);
  const ElfSegment all{0, 0, contents.size(), true};
  return of_parts(contents, code, {&all, 1}, isa);
}

std::optional<Landmarks> Landmarks::of_parts(const Buffer& contents, const CodeMap& code,
                                             std::span<const ElfSegment> parts, Isa isa) {
  Landmarks result;
  std::vector<uint64_t>& places = result.places_;
  uint64_t size = 0;
  for (const ElfSegment& part : parts) {
    const Bytes bytes = contents.part(part.offset, std::min(part.size, kMostCode - size)).bytes();
    sweep(code, part.address, bytes, isa, places);
    size += bytes.size();
  }
  std::ranges::sort(places);
  places.erase(std::unique(places.begin(), places.end()), places.end());
  // Data among the code reads as branches to anywhere.
  std::erase_if(places, [&](uint64_t place) { return code.bytes(0, place).empty(); });
  if (places.empty() || size == 0) return std::nullopt;

  result.firmware_ = isa == Isa::kA32 || isa == Isa::kT32;
  const double alignment = result.firmware_ ? 2 : isa == Isa::kA64 ? 4 : 1;
  result.density_ =
      std::min(0.9, alignment * static_cast<double>(places.size()) / static_cast<double>(size));
  return result;
}

bool Landmarks::has(uint64_t address) const { return std::ranges::binary_search(places_, address); }

// Each address votes for every slide that would put a landmark there.
void Landmarks::add_slides(std::span<const uint64_t> addresses, uint64_t granule,
                           std::vector<Slide>& slides) const {
  constexpr size_t kMostVotes = 2 << 20;
  constexpr size_t kMostKept = 8;
  std::vector<std::vector<uint64_t>> by_residue(granule);
  for (const uint64_t place : places_) by_residue[place % granule].push_back(place);
  const size_t stride = 1 + addresses.size() * (places_.size() / granule + 1) / kMostVotes;
  std::vector<uint64_t> voters;
  for (size_t i = 0; i < addresses.size(); i += stride) voters.push_back(addresses[i]);

  absl::flat_hash_map<uint64_t, uint32_t> votes;
  for (const uint64_t address : voters) {
    for (const uint64_t place : by_residue[address % granule]) ++votes[address - place];
  }
  std::vector<Slide> found;
  for (const auto& [by, count] : votes) {
    if (count < 2) continue;
    // Other images' addresses vote too, so the measure is the share of those that it would cover.
    const auto covered =
        static_cast<double>(std::ranges::upper_bound(voters, places_.back() + by) -
                            std::ranges::lower_bound(voters, places_.front() + by));
    if (covered > 0) {
      found.push_back(
          {by, (count - covered * density_) / std::sqrt(covered * density_ * (1 - density_))});
    }
  }
  std::ranges::sort(found, {},
                    [](const Slide& each) { return std::pair(-each.evidence, each.by); });
  found.resize(std::min(found.size(), kMostKept));
  for (const Slide& slide : found) {
    if (std::ranges::count(slides, slide.by, &Slide::by) == 0) slides.push_back(slide);
  }
}

std::vector<Landmarks::Slide> Landmarks::slides(std::span<const uint64_t> addresses) const {
  std::vector<Slide> result;
  add_slides(addresses, kPage, result);
  if (firmware_) add_slides(addresses, 4, result);
  // A slide by less than a page is what another build looks like.
  std::erase_if(result, [](const Slide& slide) { return slide.by + kPage - 1 < 2 * kPage - 1; });
  std::ranges::stable_sort(result, std::greater{}, &Slide::evidence);
  return result;
}

// Nothing unless one shift puts most of them on landmarks, and no other comes close. Those of sync
// points and interrupts can be anywhere.
std::optional<int64_t> Landmarks::shift_of(std::span<const uint64_t> group) const {
  std::vector<uint8_t> votes(2 * kFurthestShift + 1);
  for (const uint64_t address : group) {
    const uint64_t lowest = address - std::min<uint64_t>(address, kFurthestShift);
    for (auto place = std::ranges::lower_bound(places_, lowest);
         place != places_.end() && *place - lowest <= address - lowest + kFurthestShift; ++place)
      ++votes[address - *place + kFurthestShift];
  }
  const auto best = std::ranges::max_element(votes);
  const size_t hits = std::exchange(*best, 0);
  if (2 * hits < kGroup || hits < std::ranges::max(votes) + kGroup / 6) return std::nullopt;
  return (best - votes.begin()) - kFurthestShift;
}

// The last of `addresses` have moved. It divides them where most lie on landmarks.
Landmarks::Shift Landmarks::start_of_shift(std::span<const uint64_t> addresses,
                                           int64_t bytes) const {
  const auto moved = [&](uint64_t address) { return address - static_cast<uint64_t>(bytes); };
  Shift shift{std::nullopt, moved(addresses.back()), bytes};
  int lead = 0;
  int best = 0;
  for (const uint64_t address : addresses) {
    lead += (has(address) ? 1 : 0) - (has(moved(address)) ? 1 : 0);
    if (lead <= best) continue;
    best = lead;
    shift.after = address;
  }
  const auto first = std::ranges::find_if(addresses, [&](uint64_t address) {
    return address > shift.after && has(moved(address)) && !has(address);
  });
  if (first != addresses.end()) shift.from = moved(*first);
  return shift;
}

Landmarks::Comparison Landmarks::compare(std::span<const uint64_t> addresses) const {
  const auto begin = std::ranges::lower_bound(addresses, places_.front());
  addresses = {begin, std::ranges::upper_bound(addresses, places_.back())};
  Comparison result;
  size_t groups = 0;
  size_t explained = 0;
  std::optional<int64_t> latest;
  for (size_t end = kGroup; end <= addresses.size(); end += kGroup / 2) {
    const std::optional<int64_t> bytes = shift_of(addresses.subspan(end - kGroup, kGroup));
    ++groups;
    if (!bytes) continue;
    ++explained;
    result.all_alike &= std::exchange(latest, bytes).value_or(*bytes) == *bytes;
    if (*bytes != 0 && !result.first_shift)
      result.first_shift = start_of_shift(addresses.first(end), *bytes);
  }
  result.related = explained != 0 && 4 * explained >= groups;
  return result.related ? result : Comparison();
}

}  // namespace unspool::doctor
