#include "capture/snapshot/ini.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <ini.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/buffer.h"
#include "base/plain_text.h"
#include "unspool/text.h"

namespace unspool::snapshot {
namespace {

namespace fs = std::filesystem;

// A list of quoted items is not itself quoted.
std::string unquoted(std::string_view text) {
  const bool quoted = text.starts_with('"') && text.find('"', 1) == text.size() - 1;
  return std::string(quoted ? text.substr(1, text.size() - 2) : text);
}

// Hands inih a line at a time. inih tells only the first bad line and never where a section starts,
// and would take the colon in "TRCIDR0(id:0x78)=..." for the end of the key.
class Parser {
 public:
  Parser(std::string_view text, IniFile& file, std::vector<Problem>& problems)
      : lines_(text), file_(file), problems_(problems) {}

  void parse() {
    // inih's limits belong to the process, so they are put back for whoever else uses it.
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    std::string comments = ";#";
    const absl::Cleanup restore =
        [size = std::exchange(ini_max_line, int{IniFile::kMaxLine} + 3),
         old = std::exchange(ini_inline_comment_prefixes, comments.data())] {
          ini_max_line = size;
          ini_inline_comment_prefixes = old;
        };
    ini_parse_stream(
        [](char* to, int, void* self) { return static_cast<Parser*>(self)->next_line(to); }, this,
        [](void* self, const char* /*section*/, const char* key, const char* value) {
          static_cast<Parser*>(self)->add(key, value);
          return 1;
        },
        this);
  }

 private:
  static constexpr size_t kMostReported = 5;

  [[nodiscard]] std::string place() const {
    return fmt::format("{}:{}", file_.path, lines_.number());
  }

  void report(std::string cause, std::string remedy) {
    if (reported_++ < kMostReported)
      problems_.push_back({place(), std::move(cause), std::move(remedy)});
  }

  char* next_line(char* to) {
    if (std::exchange(awaits_entry_, false))
      report("this line is not NAME=VALUE", "mend it, or put ; before it to make it a comment");
    const std::optional<std::string_view> next = lines_.next();
    if (!next) return nullptr;
    std::string line(*next);

    if (line.empty() || line[0] == ';' || line[0] == '#') {
      line.clear();
    } else if (line.size() > IniFile::kMaxLine) {
      report(fmt::format("this line is longer than {} bytes", IniFile::kMaxLine), "shorten it");
      line.clear();
    } else if (line[0] == '[') {
      file_.sections.push_back({"", place()});
      const size_t close = line.find(']');
      if (close == line.npos)
        report("the section's name has no closing ], so the section is left out", "add it");
      section_ = close != line.npos ? line.substr(1, close - 1) : "";
      absl::StripAsciiWhitespace(&section_);
      line.clear();
    } else {
      awaits_entry_ = true;
      const size_t open = line.find('(');
      const size_t close = line.find(')', open);
      if (same_name(section_, "regs") && open < line.find('=') && close != line.npos)
        line.erase(open, close - open + 1);
    }
    std::copy_n(line.c_str(), line.size() + 1, to);
    return to;
  }

  void add(const char* key, std::string_view value) {
    awaits_entry_ = false;
    if (file_.sections.empty()) {
      report("this line is in no section", "put a [section] line before it");
      return;
    }
    file_.sections.back().name = section_;
    file_.sections.back().entries.push_back({key, unquoted(value), place()});
  }

  TextLines lines_;
  IniFile& file_;
  std::vector<Problem>& problems_;
  std::string section_;
  size_t reported_ = 0;
  bool awaits_entry_ = false;
};

std::optional<fs::path> in_any_case(fs::path found, const fs::path& name) {
  for (const fs::path& part : name) {
    std::error_code error;
    fs::path next = found / part;
    if (!fs::exists(next, error)) {
      std::vector<fs::path> matches;
      for (fs::directory_iterator entry(found.empty() ? "." : found, error), end;
           !error && entry != end; entry.increment(error)) {
        const fs::path candidate = entry->path().filename();
        if (same_name(candidate.native(), part.native())) matches.push_back(found / candidate);
      }
      if (matches.size() != 1) return std::nullopt;
      next = matches.front();
    }
    found = next;
  }
  return found;
}

}  // namespace

bool same_name(std::string_view a, std::string_view b) {
  return absl::EqualsIgnoreCase({a.data(), a.size()}, {b.data(), b.size()});
}

uint64_t IniEntry::number() const {
  if (const std::optional<uint64_t> parsed = parse_number(value)) return *parsed;
  throw Error({place, fmt::format("{} is \"{}\", which is not a number", key, value),
               "write it in decimal, or in hex after 0x"});
}

std::vector<std::string> IniEntry::items() const {
  std::vector<std::string> list = absl::StrSplit(value, ',', absl::SkipWhitespace());
  for (std::string& item : list) {
    absl::StripAsciiWhitespace(&item);
    item = unquoted(item);
  }
  return list;
}

const IniEntry* IniSection::find(std::string_view key) const {
  const IniEntry* found = nullptr;
  for (const IniEntry& entry : entries) {
    if (!same_name(entry.key, key) || entry.value.empty()) continue;
    if (found != nullptr && found->value != entry.value) {
      throw Error({entry.place, fmt::format("[{}] already has another {}", name, key),
                   "remove one of the two lines, or start a new section between them"});
    }
    found = &entry;
  }
  return found;
}

const IniEntry& IniSection::get(std::string_view key) const {
  if (const IniEntry* entry = find(key)) return *entry;
  throw Error(
      {place, fmt::format("[{}] has no {}", name, key), fmt::format("add a line {}=...", key)});
}

IniFile IniFile::read(const std::string& path, std::vector<Problem>& problems) {
  const Buffer saved = Buffer::map(path);
  if (saved.size() > kMaxBytes) {
    throw Error({path, fmt::format("is larger than {} MiB", kMaxBytes >> 20),
                 "check that it is the .ini file that was meant"});
  }
  const Buffer contents = as_utf8(saved);
  const std::string_view text = as_text(contents.bytes());
  if (text.find('\0') != text.npos)
    throw Error({path, "is not text, or is UTF-16 with no byte order mark", "save it as UTF-8"});
  IniFile file{path};
  Parser(text, file, problems).parse();
  return file;
}

const IniSection& IniFile::get(std::string_view name) const {
  for (const IniSection& section : sections) {
    if (same_name(section.name, name)) return section;
  }
  throw Error({path, fmt::format("the [{}] section is missing or empty", name), "add it"});
}

std::vector<IniEntry> IniFile::entries(std::string_view name) const {
  std::vector<IniEntry> all;
  for (const IniSection& section : sections) {
    if (same_name(section.name, name))
      all.insert(all.end(), section.entries.begin(), section.entries.end());
  }
  return all;
}

std::string locate(const fs::path& directory, std::string name) {
  std::ranges::replace(name, '\\', '/');
  std::optional<fs::path> found = in_any_case(directory, name);
  // A full path is one on the machine that wrote the snapshot.
  if (!found && (name.starts_with('/') || name.find(":/") == 1))
    found = in_any_case(directory, fs::path(name).filename());
  return found.value_or(directory / name);
}

}  // namespace unspool::snapshot
