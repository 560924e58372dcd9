#include "output/source_files.h"

#include <algorithm>
#include <filesystem>

#include "base/private_files.h"
#include "output/style.h"

namespace unspool {
namespace {

// Empty if it is nowhere.
std::string find_source(const std::string& image, const std::string& path) {
  if (path.empty()) return {};
  const std::string beside = std::filesystem::path(image).parent_path() / path;
  std::error_code ignored;
  if (std::filesystem::exists(beside, ignored)) return beside;
  return std::filesystem::exists(path, ignored) ? path : "";
}

}  // namespace

void refuse_private_source(const std::string& path) {
  if (may_show_source(path)) return;
  std::error_code ignored;
  const std::filesystem::path real = std::filesystem::canonical(path, ignored);
  throw Error({path,
               has_source_extension(real)
                   ? "it may be a private file, as only its owner can read it"
                   : "it may be a private file, as it is not named as source files are",
               "if it is meant, set UNSPOOL_ALLOW to " + real.parent_path().native()});
}

SourceFiles::File SourceFiles::read(const std::string& path) {
  constexpr uint64_t kMaxBytes = uint64_t{64} << 20;
  constexpr ptrdiff_t kMaxLines = 1 << 22;
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  refuse_private_source(path);
  File file{Buffer::map(path)};
  std::string_view rest = as_text(file.contents.bytes());
  if (rest.size() > kMaxBytes || std::ranges::count(rest, '\n') > kMaxLines)
    throw Error({path, "it is over 64 MiB, or 4,194,304 lines"});
  if (rest.starts_with(kByteOrderMark)) rest.remove_prefix(kByteOrderMark.size());
  while (!rest.empty()) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    file.lines.push_back(line.substr(0, line.size() - (line.ends_with('\r') ? 1 : 0)));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  }
  return file;
}

const SourceFiles::File* SourceFiles::find(const std::string& image, const std::string& path) {
  const auto [entry, is_new] = places_.try_emplace({image, path});
  if (is_new) entry->second = find_source(image, path);
  const std::string& place = entry->second;
  if (place.empty()) return nullptr;
  const auto [file, is_unread] = files_.try_emplace(place);
  if (!is_unread) return &file->second;
  try {
    file->second = read(place);
    used_.files.push_back(place);
  } catch (const Error& error) {
    used_.withheld.push_back(error.problem());  // the name and the number of a line still serve
  }
  return &file->second;
}

std::span<const std::string_view> SourceFiles::lines(const std::string& image,
                                                     const std::string& path) {
  const File* file = find(image, path);
  return file != nullptr ? file->lines : std::span<const std::string_view>();
}

std::string_view SourceFiles::line(const std::string& image, const std::string& path,
                                   uint32_t number) {
  constexpr size_t kMostShown = 200;
  const std::span<const std::string_view> all = lines(image, path);
  return number >= 1 && number <= all.size() ? first_bytes(all[number - 1], kMostShown) : "";
}

}  // namespace unspool
