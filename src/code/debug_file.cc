#include "code/debug_file.h"

#include <absl/strings/escaping.h>
#include <zlib.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "base/private_files.h"
#include "unspool/error.h"

namespace unspool {
namespace {

namespace fs = std::filesystem;

// A section that holds a file's name and then what identifies that file.
struct Link {
  std::string_view name;
  Bytes identity;
};

std::optional<Link> read_link(const ElfFile& file, std::string_view section_name) {
  const ElfSection* section = file.section(section_name);
  if (section == nullptr) return std::nullopt;
  const Bytes bytes = file.bytes(*section);
  const size_t length = as_text(bytes).find('\0');
  if (length == std::string_view::npos || bytes.size() - length <= 4) return std::nullopt;
  return Link{as_text(bytes.first(length)), bytes.subspan(length + 1)};
}

std::optional<ElfFile> open_candidate(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return std::nullopt;
  try {
    return ElfFile::open(Buffer::map(path));
  } catch (const Error&) {
    return std::nullopt;  // one that we may not read is no better than none
  }
}

std::vector<fs::path> debug_roots(const std::string& symfs) {
  if (symfs.empty()) return {"/usr/lib/debug"};
  return {fs::path(symfs) / "usr/lib/debug", "/usr/lib/debug"};
}

std::optional<ElfFile> find_by_build_id(const std::string& id, const std::string& symfs,
                                        std::vector<fs::path> candidates = {}) {
  if (id.size() < 4) return std::nullopt;
  for (const fs::path& root : debug_roots(symfs))
    candidates.push_back(root / ".build-id" / id.substr(0, 2) / (id.substr(2) + ".debug"));
  for (const fs::path& candidate : candidates)
    if (auto file = open_candidate(candidate); file && file->build_id() == id) return file;
  return std::nullopt;
}

fs::path directory_of(const std::string& path) { return real_path(path).parent_path(); }

}  // namespace

std::optional<ElfFile> find_debug_file(const ElfFile& image, const std::string& path,
                                       const std::string& symfs) {
  const std::string id = image.build_id();
  if (auto file = find_by_build_id(id, symfs)) return file;
  const std::optional<Link> link = read_link(image, ".gnu_debuglink");
  if (!link || path.empty()) return std::nullopt;

  const fs::path directory = directory_of(path);
  std::vector<fs::path> places = {directory, directory / ".debug"};
  if (!symfs.empty())
    places.push_back(debug_roots(symfs).front() /
                     directory.lexically_relative(directory_of(symfs + "/image")));
  places.push_back(debug_roots(symfs).back() / directory.relative_path());

  for (const fs::path& place : places) {
    auto file = open_candidate(place / fs::path(link->name).filename());
    // A link may have the image's own name, and so lead back to it.
    if (!file || std::ranges::equal(file->contents().bytes(), image.contents().bytes())) continue;
    const Bytes bytes = file->contents().bytes();
    if (id.empty() ? crc32_z(0, bytes.data(), bytes.size()) == load_all(link->identity.last(4))
                   : file->build_id() == id)
      return file;
  }
  return std::nullopt;
}

std::optional<ElfFile> find_supplement(const ElfFile& debug, const std::string& path,
                                       const std::string& symfs) {
  const std::optional<Link> link = read_link(debug, ".gnu_debugaltlink");
  if (!link) return std::nullopt;
  return find_by_build_id(absl::BytesToHexString(std::string(as_text(link->identity))), symfs,
                          {symfs + std::string(link->name), directory_of(path) / link->name});
}

}  // namespace unspool
