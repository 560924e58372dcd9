#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "unspool/error.h"

namespace unspool::snapshot {

struct IniEntry {
  std::string key;  // a register's is without what follows it in brackets: "(id:0x10)"
  std::string value;
  std::string place;  // file:line

  // Throws Error if it is none.
  [[nodiscard]] uint64_t number() const;
  // Of a list with commas between.
  [[nodiscard]] std::vector<std::string> items() const;
};

// Names match in any letter case. Both sections and keys can be repeated.
struct IniSection {
  std::string name;
  std::string place;
  std::vector<IniEntry> entries;

  // Of a key that has one value. Throws Error if it has several.
  [[nodiscard]] const IniEntry* find(std::string_view key) const;
  // Throws Error if it is absent or has no value.
  [[nodiscard]] const IniEntry& get(std::string_view key) const;
};

struct IniFile {
  static constexpr size_t kMaxBytes = 16 << 20;
  static constexpr size_t kMaxLine = 64 << 10;

  std::string path;
  std::vector<IniSection> sections;

  // Lines that cannot be read are reported and left out. Throws Error if the file cannot be.
  static IniFile read(const std::string& path, std::vector<Problem>& problems);

  // Throws Error if it is absent.
  [[nodiscard]] const IniSection& get(std::string_view name) const;
  // Of all the sections of that name.
  [[nodiscard]] std::vector<IniEntry> entries(std::string_view name) const;
};

[[nodiscard]] bool same_name(std::string_view a, std::string_view b);

// Where a file that a snapshot names is, though the name be spelt as Windows allows.
[[nodiscard]] std::string locate(const std::filesystem::path& directory, std::string name);

}  // namespace unspool::snapshot
