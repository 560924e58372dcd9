#include "output/report/source_gate.h"

#include <algorithm>
#include <cstdlib>

#include "base/private_files.h"

namespace unspool::report {
namespace {

namespace fs = std::filesystem;

bool is_system_header(const fs::path& file) {
  const fs::path rest = below("/usr", file.parent_path());
  return std::find(rest.begin(), rest.end(), "include") != rest.end();
}

// The root, or a home directory, holds far more than one program.
bool is_broad(const fs::path& directory) {
  const char* home = std::getenv("HOME");
  return !directory.has_relative_path() ||
         (home != nullptr && !below(directory, real_path(home)).empty());
}

}  // namespace

SourceGate::SourceGate(const ReportOptions& options, const std::vector<std::string>& images)
    : named_(!options.source_roots.empty()) {
  for (const std::string& root : options.source_roots) roots_.push_back(real_path(root));
  bases_ = roots_;
  std::vector<fs::path> places;
  for (const std::string& image : images)
    if (!image.empty()) places.push_back(real_path(image).parent_path());
  places.push_back(real_path("."));
  bases_.insert(bases_.end(), places.begin(), places.end());
  if (named_) return;
  for (const fs::path& place : places) add_guess(place);
  for (const auto& [from, to] : options.remaps) roots_.push_back(real_path(to));
}

void SourceGate::add_guess(const fs::path& directory) {
  roots_.push_back(directory);
  std::error_code ignored;
  for (fs::path above = directory; !is_broad(above); above = above.parent_path())
    if (fs::exists(above / ".git", ignored)) return roots_.push_back(above);
}

bool SourceGate::is_under_root(const fs::path& file) const {
  return std::ranges::any_of(roots_, [&](const fs::path& root) {
    const fs::path rest = below(root, file);
    if (rest.empty() || named_) return !rest.empty();
    return !passes_hidden_name(rest) && (!rest.has_parent_path() || !is_broad(root));
  });
}

std::variant<std::string, Problem> SourceGate::find(const std::string& path) const {
  std::error_code ignored;
  const auto base = std::ranges::find_if(
      bases_, [&](const fs::path& each) { return fs::exists(each / path, ignored); });
  if (base == bases_.end())
    return Problem{path, "it was not found", "say where the source is with --remap OLD=NEW"};

  const fs::path file = real_path(*base / path);
  // Those of the C++ library have no extension.
  const bool is_header = is_system_header(file);
  if (!(has_source_extension(path) && has_source_extension(file)) &&
      !(is_header && !file.has_extension()))
    return Problem{path, "it is not named as source files are"};
  if (!is_under_root(file) && (named_ || !is_header)) {
    return Problem{path, "it is outside the source roots",
                   "name its directory with --source-root if it may be shared"};
  }
  if (!fs::is_regular_file(file, ignored)) return Problem{path, "it is not a regular file"};
  if (fs::file_size(file, ignored) > kMostBytes) return Problem{path, "it is over 32 MiB"};
  return file.native();
}

}  // namespace unspool::report
