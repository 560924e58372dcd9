// The programs that a capture ran: their bytes, symbols and source lines.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "unspool/element.h"

namespace [[gnu::visibility("default")]] unspool {

enum class ImageStatus : uint8_t { kFound, kMissing, kMismatched };

// A file of code that the capture or the caller names.
struct ImageInfo {
  std::string name;  // as it was named
  std::string path;  // where it was found; empty if it was not
  ImageStatus status = ImageStatus::kFound;
  std::string build_id;  // hex; empty if unknown
};

// A part of an image at its place in memory.
struct MappingInfo {
  uint64_t start = 0;
  uint64_t end = 0;     // exclusive; equal to start if a missing file's size is not known
  uint64_t offset = 0;  // of `start` in the file
  uint32_t image = 0;   // an index into Code::images

  bool operator==(const MappingInfo&) const = default;
};

struct Symbol {
  std::string_view name;  // as the image spells it; lives as long as the Code
  uint64_t start = 0;     // in memory
  uint64_t end = 0;
  uint32_t image = 0;
};

struct SourceFrame {
  std::string function;
  std::string file;
  uint32_t line = 0;
};

// Safe to use from several threads. Symbols and lines are read on first use.
class Code {
 public:
  virtual ~Code() = default;

  [[nodiscard]] virtual std::vector<ImageInfo> images() const = 0;
  [[nodiscard]] virtual SpaceId space_count() const = 0;
  [[nodiscard]] virtual std::vector<MappingInfo> mappings(SpaceId space) const = 0;
  // Also for an image that is missing, so that a fault can name it.
  [[nodiscard]] virtual std::optional<MappingInfo> mapping(SpaceId space,
                                                           uint64_t address) const = 0;

  // From `address` to the end of its mapping; empty where there is no code.
  [[nodiscard]] virtual std::span<const uint8_t> bytes(SpaceId space, uint64_t address) const = 0;
  [[nodiscard]] virtual std::optional<Symbol> symbol(SpaceId space, uint64_t address) const = 0;
  // The same as `perf script` has it: perf prefers other aliases, and lets labels reach further.
  [[nodiscard]] virtual std::optional<Symbol> perf_symbol(SpaceId space, uint64_t address) const {
    return symbol(space, address);
  }
  // The innermost inlined function first; empty without debug information.
  [[nodiscard]] virtual std::vector<SourceFrame> frames(SpaceId space, uint64_t address) const = 0;
  // The address of each instruction of a range; empty for one with no path.
  [[nodiscard]] virtual std::vector<uint64_t> addresses(SpaceId space,
                                                        const Range& range) const = 0;
  // Throws Error if the disassembler for `isa` is not installed.
  [[nodiscard]] virtual std::string disassemble(SpaceId space, Isa isa, uint64_t address) const = 0;
};

// A C++ or Rust symbol as its source spells it; any other name unchanged.
std::string demangle(std::string_view symbol);

}  // namespace unspool
