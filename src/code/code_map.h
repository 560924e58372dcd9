#pragma once

#include <memory>
#include <vector>

#include "base/buffer.h"
#include "code/isa/instruction.h"
#include "unspool/code.h"

namespace unspool {

// A function in an image whose names do not come from an ELF file: kallsyms, a perf map, JIT code.
struct ListedSymbol {
  std::string name;
  uint64_t offset = 0;  // in the image, counted as MappingInfo::offset is
  uint64_t size = 0;    // 0: up to the next symbol, or to the end of the mapping
};

struct Outline;
class SuppliedCode;

// Every image of a capture, and the address spaces they are mapped in. A container fills it while
// it opens; from then on it is only read. A space never changes: memory that changes over time is
// several spaces, and a Sideband says which one holds when.
class CodeMap final : public Code {
 public:
  static constexpr SpaceId kMaxSpaces = 1U << 18;

  // Starts with space 0, which is empty.
  CodeMap();
  ~CodeMap() override;
  // Every Capture's Code is one.
  static const CodeMap& of(const Code& code) { return dynamic_cast<const CodeMap&>(code); }

  // An ELF file gives symbols and lines too. An image that is not kFound has no contents.
  uint32_t add_image(ImageInfo info, Buffer contents = {});
  // The image's symbols, in place of any of its own. It need not have contents.
  void set_symbols(uint32_t image, std::vector<ListedSymbol> symbols);
  // An ELF file with the symbols and lines that were stripped from the image.
  void set_debug_file(uint32_t image, Buffer contents);
  // For patches: the image's names and lines are those of the same addresses in `original`.
  void name_after(uint32_t image, SpaceId original);
  // Without one, a debug file is looked for by build ID and by debug link: beside the image, and
  // in usr/lib/debug under this directory and then under "/".
  void set_symfs(std::string directory);
  // It is not what ran. Its mappings stay, with no contents.
  void reject_image(uint32_t image);

  // What the new space does not map itself is looked up in `beneath`. Throws past kMaxSpaces.
  SpaceId add_space(std::optional<SpaceId> beneath = std::nullopt);
  // Covers whatever the space had at those addresses.
  void map(SpaceId space, const MappingInfo& mapping);
  // An ELF image's loadable segments, the lowest at `address` if that is given; of a relocatable
  // file, its .text section. Throws Error.
  void map_elf(SpaceId space, uint32_t image, std::optional<uint64_t> address = std::nullopt);
  // Over all of space 0. It must outlive this.
  void map_supplied(SuppliedCode& supplied);

  // The parts of mappings that lie in [start, end), by address.
  [[nodiscard]] std::vector<MappingInfo> within(SpaceId space, uint64_t start, uint64_t end) const;
  // Those of known size that the space does not take from beneath.
  [[nodiscard]] std::span<const MappingInfo> own_mappings(SpaceId space) const;
  // Over all spaces, these come to the same as mappings() does, without repeating what is shared.
  [[nodiscard]] std::vector<MappingInfo> changed_mappings(SpaceId space) const;
  // What the ELF file mapped there was built for; on 32-bit Arm, by its mapping symbols or its
  // functions. kUnknown for any other code.
  [[nodiscard]] Isa isa(SpaceId space, uint64_t address) const;
  [[nodiscard]] Outline outline(uint32_t image) const;
  [[nodiscard]] const Buffer& file(uint32_t image) const;
  [[nodiscard]] Bytes contents(uint32_t image) const { return file(image).bytes(); }
  // The mapping that has the names and lines for an address: under a patch, the original's.
  [[nodiscard]] std::optional<MappingInfo> named_mapping(SpaceId space, uint64_t address) const;
  // How many bytes from `address` on are sure to have the same symbol, or none, and mapping.
  [[nodiscard]] uint64_t symbol_reach(SpaceId space, uint64_t address) const;
  // Of size 0 and kCut where there is no code. It may straddle two mappings.
  [[nodiscard]] Instruction instruction(SpaceId space, Isa isa, uint64_t address) const;

  [[nodiscard]] std::vector<ImageInfo> images() const override;
  [[nodiscard]] SpaceId space_count() const override;
  [[nodiscard]] std::vector<MappingInfo> mappings(SpaceId space) const override;
  [[nodiscard]] std::optional<MappingInfo> mapping(SpaceId space, uint64_t address) const override;
  [[nodiscard]] Bytes bytes(SpaceId space, uint64_t address) const override;
  [[nodiscard]] std::optional<Symbol> symbol(SpaceId space, uint64_t address) const override;
  [[nodiscard]] std::optional<Symbol> perf_symbol(SpaceId space, uint64_t address) const override;
  [[nodiscard]] std::vector<SourceFrame> frames(SpaceId space, uint64_t address) const override;
  [[nodiscard]] std::vector<uint64_t> addresses(SpaceId space, const Range& range) const override;
  [[nodiscard]] std::string disassemble(SpaceId space, Isa isa, uint64_t address) const override;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace unspool
