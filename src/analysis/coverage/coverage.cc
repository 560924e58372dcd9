#include "unspool/coverage.h"

#include <algorithm>

#include "analysis/counts/image_choice.h"
#include "analysis/coverage/checks.h"
#include "analysis/coverage/source_tally.h"
#include "code/code_map.h"

namespace unspool {
namespace {

using coverage::is_from_trace;
using coverage::Step;
using coverage::SweptInstruction;

bool names_absent_program(const Capture& capture) {
  return std::ranges::any_of(capture.code().images(), [](const ImageInfo& image) {
    return image.status != ImageStatus::kFound && !is_system_library(image);
  });
}

std::vector<const ImageCounts*> choose_images(std::span<const ImageCounts> all, bool lacks_program,
                                              const CoverageOptions& options, Coverage& result) {
  std::vector<const ImageCounts*> chosen;
  std::vector<const ImageCounts*> system;
  for (const ImageCounts& image : all) {
    if (!image.found()) continue;
    const ImageInfo& info = image.info;
    result.any_ran |= !image.ranges.empty() && !is_from_trace(image);
    if (!options.images.empty()) {
      if (std::ranges::any_of(options.images, [&](const auto& each) {
            return image_fit(each, info) != ImageFit::kNone;
          }))
        chosen.push_back(&image);
    } else if (std::ranges::count(options.named_images, info.path) != 0) {
      chosen.push_back(&image);
    } else if (!image.ranges.empty()) {
      (is_system_library(info) ? system : chosen).push_back(&image);
    }
  }
  // Libraries are no stand-in for a program that ran from the trace's own copy of its code.
  const bool nothing_else_ran =
      chosen.empty() ||
      (!lacks_program &&
       std::ranges::all_of(chosen, [](const ImageCounts* image) { return is_from_trace(*image); }));
  if (options.system_libraries || nothing_else_ran)
    chosen.insert(chosen.end(), system.begin(), system.end());
  else
    for (const ImageCounts* image : system) result.system_libraries.push_back(image->info.name);

  for (const std::string& pattern : options.images)
    if (std::ranges::none_of(all, [&](const auto& image) {
          return image.found() && image_fit(pattern, image.info) != ImageFit::kNone;
        }))
      result.problems.push_back({pattern, "no image matches", "`unspool info` lists them"});
  return chosen;
}

// The figures of one image, which need no debug information.
class ImageTally {
 public:
  ImageTally(const ImageCounts& executions, const Outline& outline)
      : outline_(outline), bias_(executions.bias()), symbols_(outline.functions.items().size()) {
    image_ = {.info = executions.info,
              .start = outline.segments.empty() ? bias_ : UINT64_MAX,
              .end = outline.segments.empty() ? bias_ + outline.contents.size() : 0,
              .whole = !outline.regions.empty()};
    for (const ElfSegment& segment : outline.segments) {
      image_.start = std::min(image_.start, segment.address);
      image_.end = std::max(image_.end, segment.address + segment.size);
    }
  }

  [[nodiscard]] uint64_t address_of(uint64_t offset) const {
    return outline_.address_of(offset).value_or(offset + bias_);
  }

  void add(const SweptInstruction& instruction, uint64_t address) {
    const BranchCoverage branch{address, instruction.taken, instruction.not_taken};
    const Ratio directions = instruction.decides ? branch.ratio() : Ratio{};
    image_.totals.instructions.add(instruction.count != 0);
    image_.totals.branches += directions;
    if (instruction.count != 0) add_run(instruction, branch);
    if (instruction.function == nullptr) return;

    SymbolCoverage& symbol = symbols_[instruction.function - outline_.functions.items().data()];
    symbol.instructions.add(instruction.count != 0);
    symbol.branches += directions;
    if (instruction.offset == instruction.function->start) symbol.calls = instruction.count;
    symbol.calls -= std::min(symbol.calls, instruction.restarts);
  }

  ImageCoverage finish() && {
    for (size_t i = 0; i < symbols_.size(); ++i) {
      SymbolCoverage& symbol = symbols_[i];
      if (symbol.instructions.total == 0) continue;  // data, or excluded
      const SymbolEntry& entry = outline_.functions.items()[i];
      symbol.symbol = entry.name;
      symbol.address = address_of(entry.start);
      symbol.calls = std::max<uint64_t>(symbol.calls, symbol.instructions.run != 0);
      image_.totals.functions.add(symbol.calls != 0);
      image_.functions.push_back(std::move(symbol));
    }
    return std::move(image_);
  }

 private:
  void add_run(const SweptInstruction& instruction, const BranchCoverage& branch) {
    if (instruction.decides) image_.branches.push_back(branch);
    std::vector<BlockCoverage>& blocks = image_.blocks;
    if (!block_open_ || blocks.back().end != branch.address ||
        blocks.back().count != instruction.count)
      blocks.push_back({branch.address, branch.address, instruction.count});
    blocks.back().end += instruction.end - instruction.offset;
    block_open_ = !instruction.decides && instruction.taken == 0;
  }

  const Outline& outline_;
  uint64_t bias_;
  std::vector<SymbolCoverage> symbols_;
  ImageCoverage image_;
  bool block_open_ = false;
};

}  // namespace

struct CoverageCollector::State {
  CoverageOptions options;
  CountSum sum;
  bool lacks_program = false;
  std::optional<Problem> overstatement;
};

CoverageCollector::CoverageCollector(CoverageOptions options)
    : state_(new State{.options = std::move(options)}) {}
CoverageCollector::~CoverageCollector() = default;

void CoverageCollector::add(const Capture& capture, const Counts& counts) {
  state_->sum.add(capture, counts);
  state_->lacks_program |= names_absent_program(capture);
  if (!state_->overstatement) state_->overstatement = coverage::overstatement(capture);
}

Coverage CoverageCollector::coverage() const {
  const CoverageOptions& options = state_->options;
  Coverage result{.inputs = state_->sum.totals().inputs, .gaps = coverage::gaps_of(state_->sum)};
  if (state_->overstatement) result.problems.push_back(*state_->overstatement);
  coverage::SourceRules rules(options);
  coverage::SourceTotals sources;
  for (const ImageCounts* each :
       choose_images(state_->sum.images(), state_->lacks_program, options, result)) {
    const Outline outline = CodeMap::of(each->capture.code()).outline(*each->image);
    if (is_from_trace(*each) && outline.segments.empty() && outline.functions.items().empty())
      continue;
    const std::vector<Step> steps = coverage::steps_of(*each);
    ImageTally image(*each, outline);
    coverage::SourceTally source(outline, steps, rules);
    coverage::sweep(outline, steps, options.source_only, [&](const SweptInstruction& instruction) {
      const bool shown = instruction.decides || instruction.count != 0;
      const uint64_t address = shown ? image.address_of(instruction.offset) : 0;
      if (source.add(instruction, address)) image.add(instruction, address);
    });
    std::move(source).add_to(sources);
    result.images.push_back(std::move(image).finish());
    result.any_ran |= !each->ranges.empty();
    result.has_lines |= !outline.source.rows.empty();
  }
  result.files = std::move(sources).files();
  for (Problem& problem : rules.unused()) result.problems.push_back(std::move(problem));
  return result;
}

CoverageTotals Coverage::totals() const {
  CoverageTotals sum;
  for (const FileCoverage& file : files) sum += file.totals;
  if (!has_lines)
    for (const ImageCoverage& image : images) sum += image.totals;
  return sum;
}

bool Coverage::is_whole() const {
  return has_lines || std::ranges::all_of(images, &ImageCoverage::whole);
}

}  // namespace unspool
