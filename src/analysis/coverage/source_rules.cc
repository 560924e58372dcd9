#include "analysis/coverage/source_rules.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <optional>
#include <set>

#include "base/plain_text.h"

namespace unspool {
namespace {

// With forward slashes, and without "./", "dir/../" or a slash at the end.
std::string normal(std::string path) {
  std::ranges::replace(path, '\\', '/');
  path = std::filesystem::path(path).lexically_normal();
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

// The rest of `path`, if it is in `directory`. A relative path is in ".".
std::optional<std::string> under(const std::string& directory, const std::string& path) {
  const std::filesystem::path rest =
      std::filesystem::path(normal(path)).lexically_relative(normal(directory));
  if (rest.empty() || (*rest.begin() == ".." && normal(directory) != ".")) return std::nullopt;
  return rest;
}

std::string trimmed(absl::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  if (text.size() >= 2 && text.front() == '"' && text.back() == '"')
    text = text.substr(1, text.size() - 2);
  return std::string(text);
}

}  // namespace

SourcePattern SourcePattern::parse(std::string_view text, std::string place) {
  SourcePattern pattern{.path = trimmed({text.data(), text.size()}), .place = std::move(place)};
  const size_t colon = pattern.path.rfind(':');
  const std::string lines = colon == std::string::npos ? "/" : pattern.path.substr(colon + 1);
  // A colon that a slash follows is a drive's, or a directory's own.
  if (lines.find_first_of("/\\") == std::string::npos) {
    const std::pair<std::string, std::string> span = absl::StrSplit(lines, absl::MaxSplits('-', 1));
    const std::string& last = lines.find('-') == std::string::npos ? span.first : span.second;
    if (!absl::SimpleAtoi(span.first, &pattern.first_line) ||
        !absl::SimpleAtoi(last, &pattern.last_line) || pattern.last_line < pattern.first_line)
      throw Error({pattern.place, "\"" + lines + "\" is not a line, or a range of lines",
                   "write PATH, PATH:LINE or PATH:FIRST-LAST"});
    pattern.path = trimmed(pattern.path.substr(0, colon));
  }
  if (pattern.path.empty())
    throw Error({pattern.place, "names no file", "write PATH, PATH:LINE or PATH:FIRST-LAST"});
  pattern.path = normal(pattern.path);
  return pattern;
}

std::vector<SourcePattern> SourcePattern::read(const std::string& file) {
  constexpr size_t kMaxBytes = size_t{16} << 20;
  std::ifstream stream(file, std::ios::binary);
  std::string contents;
  for (char piece[4096]; stream && contents.size() <= kMaxBytes;)
    contents.append(piece, stream.read(piece, sizeof piece).gcount());
  if (contents.size() > kMaxBytes) throw Error({file, "is over 16 MiB", "name a list of patterns"});
  if (!stream.eof()) throw Error({file, "cannot be read", "check its name and its permissions"});
  const Buffer text = as_utf8(Buffer(std::vector<uint8_t>(contents.begin(), contents.end())));
  if (as_text(text.bytes()).find('\0') != std::string_view::npos)
    throw Error({file, "is not text, or is UTF-16 with no byte order mark", "save it as UTF-8"});

  std::vector<SourcePattern> patterns;
  TextLines lines(as_text(text.bytes()));
  while (const std::optional<std::string_view> whole = lines.next()) {
    const std::string_view line = whole->substr(0, std::min(whole->find(" #"), whole->find("\t#")));
    if (!line.empty() && line.front() != '#')
      patterns.push_back(parse(line, file + ":" + std::to_string(lines.number())));
  }
  return patterns;
}

namespace coverage {

bool path_matches(const std::string& pattern, const std::string& path) {
  if (pattern == ".") return !path.starts_with('/');
  for (size_t at = 0; at < path.size(); at = std::min(path.find('/', at), path.size()) + 1)
    if (path.compare(at, std::string::npos, pattern) == 0 ||
        fnmatch(pattern.c_str(), &path[at], FNM_LEADING_DIR) == 0)
      return true;
  return false;
}

bool FileRule::admits(uint32_t line) const {
  const auto holds = [line](const SourcePattern* pattern) {
    return line >= pattern->first_line && line <= pattern->last_line;
  };
  return (!needs_include || std::ranges::any_of(includes, holds)) &&
         std::ranges::none_of(excludes, holds);
}

const FileRule& SourceRules::of(const std::string& path) {
  const auto [entry, is_new] = rules_.try_emplace(path);
  FileRule& rule = entry->second;
  if (!is_new) return rule;

  rule = {.path = path, .needs_include = !options_.includes.empty()};
  for (const auto& [from, to] : options_.remaps) {
    if (const auto rest = under(from, path)) {
      rule.path = (std::filesystem::path(to) / *rest).lexically_normal();
      break;
    }
  }
  const std::string before = normal(path);
  const auto fitting = [&](const std::vector<SourcePattern>& patterns) {
    FileRule::Patterns result;
    for (const SourcePattern& pattern : patterns)
      if (path_matches(pattern.path, before) || path_matches(pattern.path, rule.path))
        result.push_back(&pattern);
    return result;
  };
  rule.includes = fitting(options_.includes);
  rule.excludes = fitting(options_.excludes);
  return rule;
}

std::vector<Problem> SourceRules::unused() const {
  std::set<const SourcePattern*> used;
  for (const auto& [path, rule] : rules_) {
    used.insert(rule.includes.begin(), rule.includes.end());
    used.insert(rule.excludes.begin(), rule.excludes.end());
  }
  const std::string remedy =
      rules_.empty() ? "build with -g" : "paths look like " + rules_.rbegin()->first;
  std::vector<Problem> problems;
  for (const auto* patterns : {&options_.includes, &options_.excludes})
    for (const SourcePattern& pattern : *patterns)
      if (!used.contains(&pattern))
        problems.push_back({pattern.place, "no source file matches " + pattern.path, remedy});
  for (const auto& remap : options_.remaps)
    if (std::ranges::none_of(rules_, [&](const auto& r) { return !!under(remap.first, r.first); }))
      problems.push_back({remap.first, "no source file is in this directory", remedy});
  return problems;
}

}  // namespace coverage
}  // namespace unspool
