#include "unspool/annotate.h"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "analysis/counts/function_choice.h"
#include "analysis/counts/image_choice.h"
#include "analysis/places.h"
#include "code/code_map.h"
#include "code/elf_symbols.h"
#include "code/isa/riscv.h"

namespace unspool {
namespace {

// Everything goes by address in the one space that the function's start is placed in.
class Annotator {
 public:
  Annotator(const CountSum& sum, const RanFunction& function)
      : sum_(sum),
        image_(sum.images()[function.image]),
        place_(image_.place(function.start)),
        code_(CodeMap::of(*place_.code)),
        bias_(place_.address - function.start),
        end_(function.end + bias_),
        elf_(elf_file_of(image_)) {
    if (elf_ && elf_->type() != ET_REL) data_ = data_marks(*elf_);
    for (const ImageRange& counted : image_.ranges)
      if (counted.range.start < function.end && counted.range.end >= function.start) add(counted);
    add_what_did_not_run();
  }

  std::vector<AnnotatedInstruction> instructions() && {
    std::vector<AnnotatedInstruction> result;
    unsigned predicated = 0;
    for (auto& [address, row] : rows_) {
      AnnotatedInstruction& shown = row.shown;
      const Instruction instruction = decode(row.isa, address);
      shown.address = address;
      shown.text = text_of(row.isa, address, instruction.size);
      shown.frames = code_.frames(place_.space, address);
      // Of code that is not classified, the trace alone tells the branches.
      if (is_walked(row.isa)) shown.kind = instruction.kind;
      if (is_branch(shown.kind)) {
        shown.not_taken += row.passed;
        shown.conditional = instruction.conditional || predicated != 0 || shown.not_taken != 0;
      }
      predicated = predicated != 0 ? predicated - 1 : instruction.predicates;
      if (is_indirect(shown.kind))
        add_indirect_targets(shown);
      else if (is_branch(shown.kind))
        shown.targets.push_back(target_at({&code_, place_.space, instruction.target}, shown.taken));
      result.push_back(std::move(shown));
    }
    return result;
  }

 private:
  struct Row {
    Isa isa = Isa::kUnknown;
    uint64_t passed = 0;  // times that a range went on after it
    AnnotatedInstruction shown;
  };

  void add(const ImageRange& counted) {
    Range range = counted.range;
    range.start += bias_;
    range.end += bias_;
    for (const uint64_t address : code_.addresses(place_.space, range)) {
      if (address < place_.address || address >= end_) continue;
      Row& row = rows_[address];
      row.isa = range.isa != Isa::kUnknown ? range.isa : code_.isa(place_.space, address);
      (range.sample ? row.shown.samples : row.shown.count) += counted.count;
      if (range.sample) continue;
      if (address != range.last_address()) {
        row.passed += counted.count;
      } else if (is_branch(range.last)) {
        row.shown.kind = range.last;
        (range.taken ? row.shown.taken : row.shown.not_taken) += counted.count;
      }
    }
  }

  // Decoding starts afresh after each instruction that ran, so unmarked data misleads it no
  // further.
  void add_what_did_not_run() {
    if (rows_.empty()) return;
    Isa isa = rows_.begin()->second.isa;
    uint64_t at = place_.address;
    for (const auto& [address, row] : rows_) {
      fill(at, address, isa);
      isa = row.isa;
      at = std::max(at, address + decode(isa, address).size);
    }
    fill(at, end_, isa);
  }

  void fill(uint64_t at, uint64_t end, Isa isa) {
    // A symbol with no size can reach to the end of its image.
    constexpr uint64_t kLongest = 64 << 10;
    if (end - at > kLongest) return;
    while (at < end) {
      if (is_data(at)) {
        ++at;
        continue;
      }
      const uint8_t size = decode(isa, at).size;
      if (size == 0 || size > end - at) return;
      rows_.try_emplace(at, Row{isa});
      at += size;
    }
  }

  [[nodiscard]] bool is_data(uint64_t address) const {
    if (data_.empty()) return false;
    const auto after = data_.upper_bound(elf_->address_of(address - bias_).value_or(0));
    return after != data_.begin() && std::prev(after)->second;
  }

  [[nodiscard]] Instruction decode(Isa isa, uint64_t address) const {
    if (is_walked(isa)) return code_.instruction(place_.space, isa, address);
    const Bytes bytes = code_.bytes(place_.space, address);
    if (elf_ && elf_->machine() == EM_RISCV) return {.size = riscv_size(bytes)};
    return {.size = static_cast<uint8_t>(bytes.size() >= 4 ? 4 : 0)};
  }

  [[nodiscard]] std::string text_of(Isa isa, uint64_t address, uint8_t size) const {
    if (is_walked(isa)) return code_.disassemble(place_.space, isa, address);
    std::string text;
    for (const uint8_t byte : code_.bytes(place_.space, address).first(size))
      text += fmt::format("{}{:#04x}", text.empty() ? ".byte " : ", ", byte);
    return text;
  }

  AnnotatedTarget target_at(const CodePlace& place, uint64_t count) {
    const Places& places = places_.try_emplace(place.code, *place.code).first->second;
    return {place.address, places.name(place.space, place.address), count};
  }

  void add_indirect_targets(AnnotatedInstruction& shown) {
    // Where a system call leads is either not traced or of no interest.
    if (shown.kind == InstructionKind::kFarCall) return;
    uint64_t unseen = shown.taken;
    for (const ImageTarget& target :
         std::ranges::equal_range(image_.targets, shown.address - bias_, {}, &ImageTarget::from)) {
      const ImageCounts& there = sum_.images()[target.to_image];
      if (there.ranges.empty()) continue;
      shown.targets.push_back(target_at(there.place(target.to), target.count));
      unseen -= std::min(unseen, target.count);
    }
    if (unseen != 0) shown.targets.push_back({.count = unseen});
    std::ranges::stable_sort(shown.targets, std::greater(), &AnnotatedTarget::count);
  }

  const CountSum& sum_;
  const ImageCounts& image_;
  CodePlace place_;
  const CodeMap& code_;
  uint64_t bias_;
  uint64_t end_;
  std::optional<ElfFile> elf_;
  std::map<uint64_t, bool> data_;
  std::map<uint64_t, Row> rows_;
  std::map<const Code*, Places> places_;
};

}  // namespace

AnnotatedFunction annotate_function(const CountSum& sum, const std::string& name,
                                    const std::string& image) {
  const RanFunction chosen = choose_function(sum, name, image);
  const ImageCounts& counts = sum.images()[chosen.image];
  AnnotatedFunction function{.name = chosen.name,
                             .symbol = chosen.symbol,
                             .image = counts.info,
                             .address = counts.place(chosen.start).address,
                             .totals = sum.totals(),
                             .code = Annotator(sum, chosen).instructions()};
  std::map<std::pair<std::string, uint32_t>, AnnotatedLine> lines;
  for (const AnnotatedInstruction& instruction : function.code) {
    function.instructions += instruction.count;
    function.samples += instruction.samples;
    if (instruction.frames.empty() || instruction.frames.back().line == 0) continue;
    const SourceFrame& own = instruction.frames.back();
    AnnotatedLine& line =
        lines.try_emplace({own.file, own.line}, AnnotatedLine{own.file, own.line}).first->second;
    line.count = std::max(line.count, instruction.count);
    line.instructions += instruction.count;
    line.samples += instruction.samples;
  }
  for (auto& [key, line] : lines) function.lines.push_back(std::move(line));
  return function;
}

}  // namespace unspool
