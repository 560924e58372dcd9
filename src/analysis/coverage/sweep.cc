#include "analysis/coverage/sweep.h"

#include <elf.h>

#include "code/isa/instruction.h"
#include "code/isa/riscv.h"
#include "code/isa/x86_shapes.h"

namespace unspool::coverage {
namespace {

// What assemblers and linkers fill the room before an aligned label with.
bool is_filler(Isa isa, Bytes instruction) {
  const uint64_t word = instruction.size() <= 4 ? load_all(instruction) : 0;
  switch (isa) {
    case Isa::kA64:
      return word == 0xd503201f;
    case Isa::kA32:
      return word == 0xe320f000 || word == 0xe1a00000;
    case Isa::kT32:
      return word == 0xbf00 || word == 0x46c0 || word == 0x8000f3af;
    default: {
      std::string_view bytes = as_text(instruction);
      bytes.remove_prefix(std::min(bytes.find_first_not_of("\x66\x2e"), bytes.size()));
      return bytes == "\x90" || bytes == "\xcc" || bytes.starts_with("\x0f\x1f");
    }
  }
}

// What ran is code, whatever the image says of it.
std::vector<CodeRegion> regions_with_all_that_ran(const Outline& outline,
                                                  std::span<const Step> steps) {
  std::vector<CodeRegion> regions;
  uint64_t done = 0;
  const auto add = [&](CodeRegion region) {
    region.start = std::max(region.start, done);
    if (region.start >= region.end) return;
    regions.push_back(region);
    done = region.end;
  };
  auto known = outline.regions.begin();
  for (size_t i = 0; i + 1 < steps.size(); ++i) {
    if (steps[i].count == 0) continue;
    for (; known != outline.regions.end() && known->start < steps[i + 1].offset; ++known) {
      add({steps[i].offset, known->start, steps[i].isa});
      add(*known);
    }
    add({steps[i].offset, steps[i + 1].offset, steps[i].isa});
  }
  std::for_each(known, outline.regions.end(), add);
  return regions;
}

class Sweep {
 public:
  Sweep(const Outline& outline, std::span<const Step> steps, bool source_only,
        const std::function<void(const SweptInstruction&)>& visit)
      : outline_(outline), steps_(steps), source_only_(source_only), visit_(visit) {}

  // Symbols, rows and steps all start at instructions, so decoding starts afresh at each. Data that
  // nothing marks then misleads it no further than the next.
  void run(const CodeRegion& region) {
    for (uint64_t at = region.start; at < region.end;) {
      while (next_ < steps_.size() && steps_[next_].offset <= at) ++next_;
      const Step& step = next_ != 0 ? steps_[next_ - 1] : kNoStep;
      SweptInstruction common{
          .count = step.count, .function = function_.at(at), .row = row_.at(at)};
      const uint64_t end = std::min({region.end, function_.limit(), row_.limit(), next().offset});
      const bool is_code = common.function != nullptr || step.count != 0 || outline_.stripped;
      if (common.function != nullptr && common.function->start == at) predicated_ = 0;
      if (common.row != nullptr || (is_code && !source_only_))
        run(at, end, step.count != 0 && is_walked(step.isa) ? step.isa : region.isa, common);
      at = end;
    }
  }

 private:
  static constexpr Step kNoStep{.offset = UINT64_MAX};

  [[nodiscard]] const Step& next() const { return next_ < steps_.size() ? steps_[next_] : kNoStep; }

  [[nodiscard]] Instruction decode(Isa isa, Bytes bytes, uint64_t offset) {
    if (isa == Isa::kX86_64 && bytes.size() >= kMaxInstructionSize)
      return x86_.classify(bytes, offset);
    if (is_walked(isa)) return classify(isa, bytes, offset);
    return {.size = outline_.machine == EM_RISCV ? riscv_size(bytes) : uint8_t{4}};
  }

  void run(uint64_t start, uint64_t end, Isa isa, SweptInstruction& swept) {
    const Bytes file = outline_.contents;
    for (swept.end = start; swept.end < std::min<uint64_t>(end, file.size());) {
      swept.offset = swept.end;
      const Bytes bytes = file.subspan(swept.offset);
      const Instruction instruction = decode(isa, bytes, swept.offset);
      swept.end = std::min<uint64_t>(swept.offset + std::max<uint8_t>(instruction.size, 1), end);
      const bool conditional = instruction.conditional || predicated_ != 0;
      swept.predicated = predicated_ != 0 || instruction.predicates != 0 ||
                         (conditional && instruction.kind != InstructionKind::kJump);
      predicated_ = predicated_ != 0 ? predicated_ - 1 : instruction.predicates;

      // Without optimisation, a NOP or a trap can be all the code of a line.
      if (swept.count == 0 && (swept.row == nullptr || swept.row->start != swept.offset)) {
        if (instruction.validity != Validity::kValid) continue;
        if (after_branch_ && is_filler(isa, bytes.first(swept.end - swept.offset))) continue;
      }
      after_branch_ = is_branch(instruction.kind) && !conditional;

      const Step& after = next().offset == swept.end ? next() : kNoStep;
      swept.decides = conditional && is_branch(instruction.kind);
      const bool stays =
          swept.decides && swept.function != nullptr &&
          instruction.target - swept.function->start < swept.function->end - swept.function->start;
      swept.encoding = stays ? load_all(bytes.first(std::min<size_t>(instruction.size, 8))) : 0;
      swept.taken = after.taken;
      swept.not_taken = swept.count - std::min(swept.count, after.taken + after.undecided);
      const bool restarts = instruction.kind == InstructionKind::kJump &&
                            swept.function != nullptr &&
                            instruction.target == swept.function->start;
      swept.restarts = restarts ? after.taken : 0;
      visit_(swept);
    }
  }

  const Outline& outline_;
  std::span<const Step> steps_;
  bool source_only_;
  const std::function<void(const SweptInstruction&)>& visit_;

  Intervals<LineRow> rows_{outline_.source.rows};
  IntervalScan<LineRow> row_{rows_};
  IntervalScan<SymbolEntry> function_{outline_.functions};
  X86Shapes x86_;
  size_t next_ = 0;          // the first step that is still ahead
  unsigned predicated_ = 0;  // instructions left in a T32 IT block
  bool after_branch_ = false;
};

}  // namespace

void sweep(const Outline& outline, std::span<const Step> steps, bool source_only,
           const std::function<void(const SweptInstruction&)>& visit) {
  Sweep sweeper(outline, steps, source_only, visit);
  for (const CodeRegion& region : regions_with_all_that_ran(outline, steps)) sweeper.run(region);
}

}  // namespace unspool::coverage
