#include "code/code_map.h"

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <stdexcept>

#include "code/disassembler.h"
#include "code/image.h"
#include "code/isa/riscv.h"
#include "code/spaces.h"
#include "code/supplied_code.h"
#include "unspool/error.h"

namespace unspool {

struct CodeMap::State {
  std::string symfs;
  std::deque<Image> images;
  Spaces spaces;
  Disassembler disassembler;
  std::map<uint32_t, SpaceId> originals;  // by the image of patches
  SuppliedCode* supplied = nullptr;       // stands for the contents of one image
  uint32_t supplied_image = 0;

  // The mapping that has the names and lines for an address.
  [[nodiscard]] std::optional<MappingInfo> named(SpaceId space, uint64_t address) const {
    const std::optional<MappingInfo> found = spaces.find(space, address);
    const auto patched = found ? originals.find(found->image) : originals.end();
    return patched != originals.end() ? spaces.find(patched->second, address) : found;
  }
};

namespace {

using InstructionBytes = std::array<uint8_t, kMaxInstructionSize>;

// Enough bytes for any instruction, if there are that many, from as many mappings as it takes.
Bytes gather(const CodeMap& code, SpaceId space, uint64_t address, InstructionBytes& storage) {
  size_t size = 0;
  while (size < storage.size()) {
    const Bytes piece = code.bytes(space, address + size);
    if (piece.empty()) break;
    if (size == 0 && piece.size() >= storage.size()) return piece;
    const size_t taken = std::min(piece.size(), storage.size() - size);
    std::copy_n(piece.begin(), taken, storage.begin() + size);
    size += taken;
  }
  return {storage.data(), size};
}

// The code just before `address`, but none from before its function, where there may be data.
Bytes preceding(const CodeMap& code, SpaceId space, uint64_t address) {
  const std::optional<MappingInfo> mapping = code.mapping(space, address);
  if (!mapping) return {};
  uint64_t size = std::min<uint64_t>(Disassembler::kLookBack, address - mapping->start);
  if (const auto symbol = code.symbol(space, address))
    size = std::min(size, address - symbol->start);
  const Bytes bytes = code.bytes(space, address - size);
  return bytes.size() < size ? Bytes() : bytes.first(size);
}

}  // namespace

CodeMap::CodeMap() : state_(std::make_unique<State>()) { add_space(); }
CodeMap::~CodeMap() = default;

uint32_t CodeMap::add_image(ImageInfo info, Buffer contents) {
  state_->images.emplace_back(std::move(info), std::move(contents), state_->symfs);
  return static_cast<uint32_t>(state_->images.size() - 1);
}

void CodeMap::map_supplied(SuppliedCode& supplied) {
  state_->supplied = &supplied;
  state_->supplied_image = add_image({"the caller's code"});
  map(0, {0, UINT64_MAX, 0, state_->supplied_image});
}

void CodeMap::set_symbols(uint32_t image, std::vector<ListedSymbol> symbols) {
  state_->images.at(image).set_symbols(std::move(symbols));
}

void CodeMap::set_debug_file(uint32_t image, Buffer contents) {
  state_->images.at(image).set_debug_file(std::move(contents));
}

void CodeMap::name_after(uint32_t image, SpaceId original) { state_->originals[image] = original; }

void CodeMap::reject_image(uint32_t image) { state_->images.at(image).reject(); }

void CodeMap::set_symfs(std::string directory) { state_->symfs = std::move(directory); }

SpaceId CodeMap::add_space(std::optional<SpaceId> beneath) {
  if (space_count() == kMaxSpaces)
    throw Error({"the capture", "has more than " + std::to_string(kMaxSpaces) + " address spaces",
                 "record fewer processes, or for a shorter time"});
  return state_->spaces.add(beneath);
}

void CodeMap::map(SpaceId space, const MappingInfo& mapping) {
  if (mapping.image >= state_->images.size()) throw std::out_of_range("no such image");
  state_->spaces.map(space, mapping);
}

void CodeMap::map_elf(SpaceId space, uint32_t image, std::optional<uint64_t> address) {
  std::vector<ElfSegment> parts = state_->images.at(image).loadable_parts(address.has_value());
  const uint64_t lowest = std::ranges::min(parts, {}, &ElfSegment::address).address;
  // Where segments overlap, as overlays do, code covers data.
  std::ranges::stable_sort(parts, {}, &ElfSegment::executable);
  for (const ElfSegment& part : parts) {
    const uint64_t start = part.address - lowest + address.value_or(lowest);
    map(space, {start, start + part.size, part.offset, image});
  }
}

std::vector<MappingInfo> CodeMap::within(SpaceId space, uint64_t start, uint64_t end) const {
  return state_->spaces.within(space, start, end);
}

std::vector<MappingInfo> CodeMap::changed_mappings(SpaceId space) const {
  return state_->spaces.changed(space);
}

std::span<const MappingInfo> CodeMap::own_mappings(SpaceId space) const {
  return state_->spaces.own(space);
}

Isa CodeMap::isa(SpaceId space, uint64_t address) const {
  const auto found = state_->spaces.find(space, address);
  if (!found) return Isa::kUnknown;
  return state_->images[found->image].isa(found->offset + (address - found->start));
}

Instruction CodeMap::instruction(SpaceId space, Isa isa, uint64_t address) const {
  InstructionBytes storage;
  return classify(isa, gather(*this, space, address, storage), address);
}

Outline CodeMap::outline(uint32_t image) const { return state_->images.at(image).outline(); }

const Buffer& CodeMap::file(uint32_t image) const { return state_->images.at(image).contents(); }

std::optional<MappingInfo> CodeMap::named_mapping(SpaceId space, uint64_t address) const {
  return state_->named(space, address);
}

std::vector<ImageInfo> CodeMap::images() const {
  std::vector<ImageInfo> result;
  for (const Image& image : state_->images) result.push_back(image.info());
  return result;
}

SpaceId CodeMap::space_count() const { return state_->spaces.count(); }

std::vector<MappingInfo> CodeMap::mappings(SpaceId space) const {
  return state_->spaces.all(space);
}

std::optional<MappingInfo> CodeMap::mapping(SpaceId space, uint64_t address) const {
  if (const auto found = state_->spaces.find(space, address)) return found;
  return state_->spaces.find_unsized(space, address);
}

Bytes CodeMap::bytes(SpaceId space, uint64_t address) const {
  const auto found = state_->spaces.find(space, address);
  if (!found) return {};
  if (state_->supplied != nullptr && found->image == state_->supplied_image) {
    const Bytes given = state_->supplied->bytes(address);
    return given.first(std::min<uint64_t>(given.size(), found->end - address));
  }
  const Bytes file = state_->images[found->image].contents().bytes();
  const uint64_t into = address - found->start;
  if (found->offset >= file.size() || into >= file.size() - found->offset) return {};
  const Bytes rest = file.subspan(found->offset + into);
  return rest.first(std::min<uint64_t>(rest.size(), found->end - address));
}

std::optional<Symbol> CodeMap::symbol(SpaceId space, uint64_t address) const {
  std::optional<MappingInfo> found = state_->named(space, address);
  if (!found) found = state_->spaces.find_unsized(space, address);
  return found ? state_->images[found->image].symbol(*found, address) : std::nullopt;
}

uint64_t CodeMap::symbol_reach(SpaceId space, uint64_t address) const {
  const std::optional<MappingInfo> found = state_->spaces.find(space, address);
  if (!found || state_->originals.contains(found->image)) return 1;
  return std::min(found->end - address, state_->images[found->image].symbol_reach(
                                            found->offset + (address - found->start)));
}

std::optional<Symbol> CodeMap::perf_symbol(SpaceId space, uint64_t address) const {
  const auto found = state_->named(space, address);
  return found ? state_->images[found->image].symbol(*found, address, true) : std::nullopt;
}

std::vector<SourceFrame> CodeMap::frames(SpaceId space, uint64_t address) const {
  const auto found = state_->named(space, address);
  if (!found) return {};
  const Image& image = state_->images[found->image];
  std::vector<SourceFrame> result = image.frames(found->offset + (address - found->start));
  if (!result.empty() && result.back().function.empty())
    if (const auto function = image.symbol(*found, address))
      result.back().function = function->name;
  return result;
}

std::vector<uint64_t> CodeMap::addresses(SpaceId space, const Range& range) const {
  std::vector<uint64_t> result;
  if (range.no_path) return result;
  // Code that is not classified is of whole words, or else it is RISC-V's.
  const bool unclassified = range.isa == Isa::kUnknown;
  const bool fixed_size = range.isa == Isa::kA64 || range.isa == Isa::kA32 ||
                          (unclassified && range.end - range.start == uint64_t{4} * range.count);
  result.reserve(range.count);
  uint64_t address = range.start;
  while (result.size() < range.count) {
    result.push_back(address);
    if (result.size() == range.count) break;
    const uint8_t size = fixed_size     ? 4
                         : unclassified ? riscv_size(bytes(space, address))
                                        : instruction(space, range.isa, address).size;
    if (size == 0) break;
    address += size;
  }
  return result;
}

std::string CodeMap::disassemble(SpaceId space, Isa isa, uint64_t address) const {
  InstructionBytes storage;
  return state_->disassembler.text(isa, gather(*this, space, address, storage), address,
                                   isa == Isa::kT32 ? preceding(*this, space, address) : Bytes());
}

}  // namespace unspool
