#include "analysis/diff/code_keys.h"

#include <elf.h>
#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "analysis/counts/image_choice.h"
#include "analysis/places.h"

namespace unspool::diff {
namespace {

// Code that has no counterpart is known by its address. These keys are where no processor has any.
constexpr uint64_t image_key(uint64_t pair) { return uint64_t{4} << 60 | pair << 40; }
constexpr uint64_t function_key(uint64_t function) { return uint64_t{6} << 60 | function << 32; }

}  // namespace

CodeKeys::CodeKeys(const Both<Capture>& runs, const Both<Counts>& counts,
                   const DiffOptions& options)
    : runs_{survey(runs[0], counts[0]), survey(runs[1], counts[1])},
      hides_kernel_(!options.handlers && options.only.empty() && runs_[0].has_user_code &&
                    runs_[1].has_user_code),
      only_images_(!options.only.empty()) {
  pair_copies();
  pair_rebuilds();
  if (only_images_) keep_only(options.only);
}

CodeKeys::Run CodeKeys::survey(const Capture& capture, const Counts& counts) {
  Run run{.code = &CodeMap::of(capture.code())};
  for (const ImageInfo& info : capture.code().images())
    run.images.push_back({info, image_name(info)});
  for (const auto& [range, space, count] : counts.ranges) {
    if (range.sample || range.no_path) continue;
    run.has_user_code |= !is_upper_half(range.start);
    const std::optional<MappingInfo> mapping = run.code->named_mapping(space, range.start);
    if (!mapping) continue;
    Image& image = run.images[mapping->image];
    image.ran = true;
    if (image.has_symbols) continue;
    // A stripped file still has names for its stubs.
    const std::optional<Symbol> symbol = run.code->symbol(space, range.start);
    image.has_symbols = symbol && !symbol->name.starts_with('.') && !symbol->name.ends_with("@plt");
  }
  return run;
}

std::vector<uint32_t> CodeKeys::unpaired(size_t run) const {
  const std::vector<Image>& images = runs_[run].images;
  std::vector<uint32_t> result;
  for (uint32_t i = 0; i < images.size(); ++i)
    if (images[i].ran && images[i].pair == 0) result.push_back(i);
  return result;
}

// As against a dump of memory, whose bytes differ from run to run.
bool CodeKeys::is_program(size_t run, uint32_t image) const {
  return !runs_[run].images[image].info.build_id.empty() ||
         as_text(runs_[run].code->contents(image)).starts_with(ELFMAG);
}

void CodeKeys::pair_copies() {
  // A recording may keep only the first 20 bytes of an ID, or pad it to that.
  constexpr size_t kIdDigits = 40;
  std::map<std::pair<std::string, std::string_view>, Both<std::vector<uint32_t>>> copies;
  for (size_t run = 0; run < 2; ++run) {
    for (const uint32_t image : unpaired(run)) {
      std::string id = runs_[run].images[image].info.build_id;
      const std::string_view contents = id.empty() ? as_text(runs_[run].code->contents(image)) : "";
      if (id.empty() && contents.empty()) continue;
      id.resize(kIdDigits, '0');
      copies[{id, contents}][run].push_back(image);
    }
  }
  for (const auto& [identity, images] : copies) {
    if (images[0].empty() || images[1].empty()) continue;
    ++pairs_;
    for (size_t run = 0; run < 2; ++run)
      for (const uint32_t image : images[run]) runs_[run].images[image].pair = pairs_;
  }
}

void CodeKeys::pair_rebuilds() {
  const auto programs = [this](size_t run) {
    std::vector<uint32_t> images = unpaired(run);
    std::erase_if(images, [&](uint32_t image) { return !is_program(run, image); });
    return images;
  };
  const auto join = [this](uint32_t in_a, uint32_t in_b) {
    Image& a = runs_[0].images[in_a];
    Image& b = runs_[1].images[in_b];
    a.pair = b.pair = ++pairs_;
    a.rebuilt = b.rebuilt = true;
    a.left_out = b.left_out = !a.has_symbols || !b.has_symbols;
    rebuilds_.push_back({{in_a, in_b}, !a.left_out});
  };
  std::map<std::string_view, uint32_t> by_name;
  for (const uint32_t image : programs(1)) by_name.emplace(runs_[1].images[image].file_name, image);
  for (const uint32_t image : programs(0)) {
    if (const auto namesake = by_name.extract(runs_[0].images[image].file_name))
      join(image, namesake.mapped());
  }
  // Two builds often lie side by side, under two names.
  const Both<std::vector<uint32_t>> rest = {programs(0), programs(1)};
  if (rest[0].size() == 1 && rest[1].size() == 1) join(rest[0][0], rest[1][0]);
}

void CodeKeys::keep_only(const std::vector<std::string>& patterns) {
  std::set<const Image*> named;
  std::set<uint64_t> pairs;
  for (const std::string& pattern : patterns) {
    // "lib*" means the files that are so named, and only failing those all that lie in /usr/lib.
    const auto fit_of = [&pattern](const Image& image) {
      const bool by_name = fnmatch(pattern.c_str(), image.file_name.c_str(), 0) == 0 ||
                           fnmatch(pattern.c_str(), image.info.name.c_str(), 0) == 0;
      return std::max(image_fit(pattern, image.info), by_name ? ImageFit::kName : ImageFit::kNone);
    };
    std::map<ImageFit, std::vector<const Image*>> by_fit;
    for (const Run& run : runs_)
      for (const Image& image : run.images)
        if (image.ran) by_fit[fit_of(image)].push_back(&image);
    by_fit.erase(ImageFit::kNone);
    if (by_fit.empty())
      throw Error({pattern, "no image of that name ran", "`unspool info` lists the images"});
    for (const Image* image : by_fit.rbegin()->second) {
      named.insert(image);
      if (image->pair != 0) pairs.insert(image->pair);
    }
  }
  for (Run& run : runs_)
    for (Image& image : run.images)
      image.left_out |= !named.contains(&image) && !pairs.contains(image.pair);
}

Region CodeKeys::find_region(size_t run, SpaceId space, uint64_t address) {
  const CodeMap& code = *runs_[run].code;
  const std::optional<MappingInfo> mapping = code.mapping(space, address);
  const std::optional<MappingInfo> named = code.named_mapping(space, address);
  if (!mapping || !named) return {address, 1, 0, only_images_};

  const Image& image = runs_[run].images[named->image];
  uint64_t start = std::max(mapping->start, named->start);
  uint64_t end = std::min(mapping->end, named->end);
  uint64_t shift = image.pair == 0 ? 0 : image_key(image.pair) + named->offset - named->start;
  if (image.rebuilt && !image.left_out) {
    const std::optional<Symbol> symbol = code.symbol(space, address);
    if (!symbol) return {address, 1, 0, true};
    const auto function = functions_.try_emplace({image.pair, symbol->name}, functions_.size());
    shift = function_key(function.first->second) - symbol->start;
    // One symbol can lie inside another, so the answer holds for this address alone.
    start = address;
    end = address + 1;
  }
  return {start, end - start, shift, image.left_out};
}

}  // namespace unspool::diff
