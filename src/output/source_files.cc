#include "output/source_files.h"

#include <filesystem>

#include "base/private_files.h"
#include "unspool/error.h"

namespace unspool {

SourceFiles::File SourceFiles::read(const std::string& image, const std::string& path) {
  constexpr uint64_t kMaxBytes = uint64_t{64} << 20;
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  const std::string beside = std::filesystem::path(image).parent_path() / path;
  std::error_code ignored;
  File file;
  try {
    const std::string& found = std::filesystem::exists(beside, ignored) ? beside : path;
    if (!may_show_source(found)) return {};
    file.contents = Buffer::map(found);
  } catch (const Error&) {
    return {};  // the name and the number of a line are still of use
  }
  if (file.contents.size() > kMaxBytes) return {};
  std::string_view rest = as_text(file.contents.bytes());
  if (rest.starts_with(kByteOrderMark)) rest.remove_prefix(kByteOrderMark.size());
  while (!rest.empty()) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    file.lines.push_back(line.substr(0, line.size() - (line.ends_with('\r') ? 1 : 0)));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  }
  return file;
}

std::span<const std::string_view> SourceFiles::lines(const std::string& image,
                                                     const std::string& path) {
  const auto [entry, is_new] = files_.try_emplace({image, path});
  if (is_new) entry->second = read(image, path);
  return entry->second.lines;
}

std::string_view SourceFiles::line(const std::string& image, const std::string& path,
                                   uint32_t number) {
  const std::span<const std::string_view> all = lines(image, path);
  return number >= 1 && number <= all.size() ? all[number - 1] : std::string_view();
}

}  // namespace unspool
