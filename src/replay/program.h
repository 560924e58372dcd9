// The traced program as GDB is shown it: an executable, libraries, and the memory that is known.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "code/code_map.h"
#include "code/elf_file.h"
#include "replay/ran_code.h"

namespace unspool::replay {

// An ELF image at its place in memory.
struct Module {
  uint32_t image = 0;
  uint64_t bias = 0;  // its addresses, less those that it was linked for

  bool operator==(const Module&) const = default;
};

struct Extent {
  uint64_t start = 0;
  Bytes bytes;
};

class Program {
 public:
  // The executable is that of `space`, or else the image at `address`.
  Program(const Code& code, SpaceId space, uint64_t address);

  // Libraries stay once they are known, until another takes their place: GDB can then set a
  // breakpoint in one that is not loaded at the present place.
  void look_from(SpaceId space);
  // It changes when the libraries do.
  [[nodiscard]] uint32_t generation() const { return generation_; }

  [[nodiscard]] const std::optional<Module>& executable() const { return executable_; }
  [[nodiscard]] const std::vector<Module>& libraries() const { return libraries_; }
  [[nodiscard]] const ElfFile& file(const Module& module) const { return *elf(module.image); }
  // Of its first segment, by which GDB places the others.
  [[nodiscard]] uint64_t base(const Module& module) const { return span(module).start; }
  [[nodiscard]] std::string path(uint32_t image) const;
  // The same, but the dynamic loader has the name that the executable knows it by.
  [[nodiscard]] std::string loaded_name(uint32_t image) const;
  // The ELF image that has either name.
  [[nodiscard]] std::optional<uint32_t> image_named(std::string_view name) const;
  // Empty for anything but an ELF image.
  [[nodiscard]] Bytes contents(uint64_t image) const;

  // Code and constants. What a file holds for writable data is only how that began, and is left
  // out; so is all of a dump but what has been seen to run. Where two overlap, the first holds.
  [[nodiscard]] std::vector<Extent> known() const;
  // From `address` on; empty if it is not known.
  [[nodiscard]] Bytes read(uint64_t address) const;
  // Whether any of those addresses is known, or may come to be.
  [[nodiscard]] bool occupies(uint64_t start, uint64_t end) const;
  // It changes when what is known does.
  [[nodiscard]] uint64_t edition() const { return edition_; }

  [[nodiscard]] bool has_dumps() const { return !dumps_.empty(); }
  void add_ran(SpaceId space, uint64_t start, uint64_t end);
  void show_whole_dumps(bool whole);

 private:
  struct Span {
    uint64_t start;
    uint64_t end;
  };

  [[nodiscard]] const ElfFile* elf(uint32_t image) const;
  [[nodiscard]] std::vector<Module> modules(SpaceId space) const;
  [[nodiscard]] Span span(const Module& module) const;
  [[nodiscard]] bool overlap(const Module& one, const Module& other) const;
  [[nodiscard]] std::string_view interpreter() const;
  void add_earlier_libraries();
  void find_known();
  void add_mapped(const MappingInfo& mapping, const std::vector<Extent>& constant);
  void add_known(Span span);
  [[nodiscard]] bool is_dump(uint32_t image) const;
  // The known parts of a dump from `address` on, until `visit` returns false.
  template <typename Visit>
  void visit_dump(const MappingInfo& dump, uint64_t address, Visit visit) const;

  const CodeMap& code_;
  std::vector<ImageInfo> images_;
  mutable std::map<uint32_t, std::optional<ElfFile>> files_;
  std::optional<Module> executable_;
  std::vector<Module> libraries_;
  uint32_t generation_ = 0;
  std::optional<SpaceId> space_;
  std::vector<Extent> known_;
  std::vector<MappingInfo> dumps_;
  RanCode ran_;
  bool whole_dumps_ = false;
  uint64_t edition_ = 0;
};

}  // namespace unspool::replay
