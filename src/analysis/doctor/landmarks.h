// A trace gives few addresses, and nearly all are of one kind of place: after a branch, or at the
// target of one. Laying them over a file's places of that kind shows where the file was, with
// no need to follow any code.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/buffer.h"
#include "code/code_map.h"
#include "code/elf_file.h"

namespace unspool::doctor {

class Landmarks {
 public:
  struct Slide {
    uint64_t by;      // from the addresses that it was linked for, modulo 2^64
    double evidence;  // standard deviations above chance
  };
  // Between the build that ran and this one, at the addresses that it was linked for.
  struct Shift {
    std::optional<uint64_t> after;
    uint64_t from;
    int64_t bytes;
  };
  struct Comparison {
    bool related = false;  // much of the code is the same, if not in the same place
    std::optional<Shift> first_shift;
    bool all_alike = true;  // all that is the same has moved by as much
  };

  // Nothing unless it is a linked ELF file for a machine that is walked.
  static std::optional<Landmarks> of(const Buffer& contents);
  // For memory that is taken to be all code, and to start at 0.
  static std::optional<Landmarks> of_dump(const Buffer& contents, Isa isa);

  [[nodiscard]] uint64_t lowest_segment() const { return lowest_segment_; }
  [[nodiscard]] bool position_independent() const { return position_independent_; }
  // `addresses` are in order. The likeliest first.
  [[nodiscard]] std::vector<Slide> slides(std::span<const uint64_t> addresses) const;
  // For `addresses` that are in order, and as if it was loaded where it was linked for.
  [[nodiscard]] Comparison compare(std::span<const uint64_t> addresses) const;

 private:
  static std::optional<Landmarks> of_parts(const Buffer& contents, const CodeMap& code,
                                           std::span<const ElfSegment> parts, Isa isa);

  [[nodiscard]] bool has(uint64_t address) const;
  void add_slides(std::span<const uint64_t> addresses, uint64_t granule,
                  std::vector<Slide>& slides) const;
  [[nodiscard]] std::optional<int64_t> shift_of(std::span<const uint64_t> group) const;
  [[nodiscard]] Shift start_of_shift(std::span<const uint64_t> addresses, int64_t bytes) const;

  std::vector<uint64_t> places_;  // in order; never empty
  double density_ = 0;            // among the addresses at which an instruction could start
  uint64_t lowest_segment_ = 0;
  bool position_independent_ = false;
  bool firmware_ = false;  // it can lie anywhere, and not only at a page
};

// As Landmarks takes it to lie: an ELF file where it was linked for, and a dump at 0.
void map_unmoved(const std::string& path, const Buffer& contents, CodeMap& code);

}  // namespace unspool::doctor
