#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "code/code_map.h"
#include "code/debug_info.h"
#include "code/elf_file.h"
#include "code/symbol_table.h"

namespace unspool {

// One file of code, and the names and lines for its bytes, which are read when first asked for.
// Everything goes by offset in the file, so it holds wherever the file is mapped.
class Image {
 public:
  // `symfs` outlives the image.
  Image(ImageInfo info, Buffer contents, const std::string& symfs);

  void set_symbols(std::vector<ListedSymbol> symbols) { listed_ = std::move(symbols); }
  void set_debug_file(Buffer contents) { debug_file_ = ElfFile::open(std::move(contents)); }
  void reject() {
    info_.status = ImageStatus::kMismatched;
    contents_ = {};
    elf_.reset();
  }

  [[nodiscard]] const ImageInfo& info() const { return info_; }
  [[nodiscard]] const Buffer& contents() const { return contents_; }
  // As CodeMap::map_elf maps them. Throws Error.
  [[nodiscard]] std::vector<ElfSegment> loadable_parts(bool has_address) const;

  // These are safe to use from several threads. `address` is in `mapping`.
  [[nodiscard]] uint64_t symbol_reach(uint64_t offset) const;
  [[nodiscard]] std::optional<Symbol> symbol(const MappingInfo& mapping, uint64_t address,
                                             bool as_perf = false) const;
  [[nodiscard]] std::vector<SourceFrame> frames(uint64_t offset) const;
  [[nodiscard]] Isa isa(uint64_t offset) const;
  [[nodiscard]] Outline outline() const;

 private:
  const Intervals<SymbolEntry>& symbols() const;
  const Intervals<SymbolEntry>& perf_symbols() const;
  std::vector<SymbolEntry> read_symbols() const;
  std::unique_ptr<DebugInfo> read_debug_info() const;
  const std::optional<ElfFile>& debug_file() const;

  ImageInfo info_;
  Buffer contents_;
  const std::string& symfs_;
  std::optional<ElfFile> elf_;
  std::optional<std::vector<ListedSymbol>> listed_;

  mutable std::once_flag symbols_read_;
  mutable Intervals<SymbolEntry> symbols_;
  mutable std::once_flag perf_symbols_read_;
  mutable Intervals<SymbolEntry> perf_symbols_;
  mutable std::deque<std::string> made_names_;

  mutable std::once_flag isa_marks_read_;
  mutable std::map<uint64_t, Isa> isa_marks_;

  mutable std::mutex mutex_;  // for libelf, libdw and all below
  mutable bool debug_file_sought_ = false;
  mutable std::optional<ElfFile> debug_file_;
  mutable std::optional<std::unique_ptr<DebugInfo>> debug_info_;
};

}  // namespace unspool
