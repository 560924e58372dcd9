#include "analysis/counts/image_choice.h"

#include <elf.h>
#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <functional>

#include "analysis/coverage/source_rules.h"
#include "analysis/places.h"
#include "code/code_map.h"
#include "unspool/compiler_profile.h"

namespace unspool {
namespace {

using ImageTest = std::function<bool(const ImageCounts&)>;

std::vector<uint32_t> images_where(const CountSum& sum, const ImageTest& test) {
  std::vector<uint32_t> result;
  for (uint32_t i = 0; i < sum.images().size(); ++i)
    if (sum.images()[i].image && test(sum.images()[i])) result.push_back(i);
  return result;
}

bool has_run(const ImageCounts& image) { return !image.ranges.empty(); }

Bytes file_bytes(const ImageCounts& image) {
  return image.found() ? CodeMap::of(image.capture.code()).contents(*image.image) : Bytes();
}

// Dumps, generated code and the code that a trace carries are not something to rebuild.
bool may_be_program(const ImageCounts& image) {
  return has_run(image) && (!image.found() || as_text(file_bytes(image)).starts_with(ELFMAG));
}

bool is_file(const ImageInfo& image, const std::string& path) {
  std::error_code ignored;
  return std::filesystem::equivalent(path, image.path, ignored);
}

// The busiest first. Two builds of one file are told apart by their IDs.
std::string image_list(const CountSum& sum, const std::vector<uint32_t>& indices) {
  constexpr size_t kIdDigits = 12;
  std::vector<std::pair<uint64_t, const ImageInfo*>> ranked;
  for (const uint32_t index : indices) {
    auto& [instructions, info] = ranked.emplace_back(0, &sum.images()[index].info);
    for (const auto& [range, count] : sum.images()[index].ranges)
      instructions += count * range.count;
  }
  std::ranges::stable_sort(ranked, [](const auto& a, const auto& b) { return a.first > b.first; });
  std::vector<std::string> names;
  for (const auto& each : ranked) {
    const ImageInfo& info = *each.second;
    const auto same_name = [&](const auto& other) { return other.second->name == info.name; };
    names.push_back(
        std::ranges::count_if(ranked, same_name) > 1 && !info.build_id.empty()
            ? fmt::format("{} (a build of {})", info.build_id.substr(0, kIdDigits), info.name)
            : info.name);
  }
  return alternatives(names);
}

std::string choose_among(const CountSum& sum, const std::vector<uint32_t>& indices) {
  return indices.empty() ? "give the program that ran with --elf, or under --symfs"
                         : "choose with --image: " + image_list(sum, indices);
}

}  // namespace

bool is_system_library(const ImageInfo& image) {
  constexpr const char* kPatterns[] = {"/lib*/*.so*",  "/usr/lib*/*.so*", "/usr/*-linux-*/*.so*",
                                       "/system/*.so", "/apex/*.so",      "[[]vdso*]"};
  return std::ranges::any_of(
      kPatterns, [&](const char* pattern) { return fnmatch(pattern, image.name.c_str(), 0) == 0; });
}

ImageFit image_fit(const std::string& pattern, const ImageInfo& image) {
  constexpr size_t kFewestIdDigits = 8;
  if (is_file(image, pattern)) return ImageFit::kFile;
  if (image.name == pattern || image.name.ends_with("/" + pattern) || image_name(image) == pattern)
    return ImageFit::kName;
  if (pattern.size() >= kFewestIdDigits && image.build_id.starts_with(pattern))
    return ImageFit::kBuildId;
  return coverage::path_matches(pattern, image.name) || coverage::path_matches(pattern, image.path)
             ? ImageFit::kPattern
             : ImageFit::kNone;
}

std::vector<uint32_t> images_meant(const CountSum& sum, const std::string& pattern) {
  for (const ImageFit fit :
       {ImageFit::kFile, ImageFit::kName, ImageFit::kBuildId, ImageFit::kPattern}) {
    std::vector<uint32_t> meant = images_where(
        sum, [&](const ImageCounts& image) { return image_fit(pattern, image.info) == fit; });
    if (!meant.empty()) return meant;
  }
  throw Error(
      {pattern, "no image that ran matches", choose_among(sum, images_where(sum, may_be_program))});
}

uint32_t choose_image(const CountSum& sum, const ImageChoice& choice) {
  const std::vector<uint32_t> programs = images_where(sum, may_be_program);
  const auto among = [&](std::vector<uint32_t> indices, const ImageTest& test) {
    std::erase_if(indices, [&](uint32_t index) { return !test(sum.images()[index]); });
    return indices;
  };
  if (!choice.pattern.empty()) {
    const std::vector<uint32_t> meant = among(images_meant(sum, choice.pattern), has_run);
    if (meant.size() == 1) return meant.front();
    throw Error({choice.pattern, meant.empty() ? "none of it ran" : "several images match",
                 choose_among(sum, meant.empty() ? programs : meant)});
  }
  std::vector<uint32_t> likely = among(programs, [&](const ImageCounts& image) {
    return std::ranges::any_of(choice.named,
                               [&](const std::string& path) { return is_file(image.info, path); });
  });
  if (likely.empty())
    likely = among(programs, [](const auto& image) { return !is_system_library(image.info); });
  if (likely.size() == 1) return likely.front();
  throw Error({choice.input,
               !likely.empty()    ? "this format is for one image, and several ran"
               : programs.empty() ? "nothing that ran is in an ELF file"
                                  : "only the system's libraries were seen to run",
               choose_among(sum, likely.empty() ? programs : likely)});
}

std::optional<ElfFile> elf_file_of(const ImageCounts& image) {
  if (!image.found()) return std::nullopt;
  return ElfFile::open(CodeMap::of(image.capture.code()).file(*image.image));
}

std::string alternatives(const std::vector<std::string>& choices) {
  constexpr size_t kMost = 10;
  std::string text;
  for (size_t i = 0; i < std::min(choices.size(), kMost); ++i)
    text += (i == 0 ? "" : i + 1 == choices.size() ? " or " : ", ") + choices[i];
  if (choices.size() > kMost) text += fmt::format(" or {} more", choices.size() - kMost);
  return text;
}

}  // namespace unspool
