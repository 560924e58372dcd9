#include "base/private_files.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <elf.h>

#include <algorithm>
#include <cstdlib>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/buffer.h"

namespace unspool {
namespace {

namespace fs = std::filesystem;

bool is_allowed(const fs::path& real) {
  const char* list = std::getenv("UNSPOOL_ALLOW");
  const std::vector<std::string> directories =
      absl::StrSplit(list != nullptr ? list : "", ':', absl::SkipEmpty());
  return std::ranges::any_of(directories, [&](const std::string& directory) {
    return !below(real_path(directory), real).empty();
  });
}

bool others_can_read(const fs::path& file) {
  std::error_code ignored;
  return (fs::status(file, ignored).permissions() &
          (fs::perms::group_read | fs::perms::others_read)) != fs::perms::none;
}

bool extension_is_among(const fs::path& file, std::span<const std::string_view> extensions) {
  return std::ranges::count(extensions, absl::AsciiStrToLower(file.extension().native())) != 0;
}

// A core dump is an ELF file too, and holds all that its process knew.
bool is_elf_program(const fs::path& file) {
  const Buffer contents = Buffer::map(file);
  const Bytes bytes = contents.bytes();
  if (bytes.size() < sizeof(Elf32_Ehdr) || !as_text(bytes).starts_with(ELFMAG)) return false;
  return bytes[EI_NIDENT + (bytes[EI_DATA] == ELFDATA2MSB ? 1 : 0)] != ET_CORE;
}

}  // namespace

fs::path real_path(const fs::path& path) {
  std::error_code ignored;
  return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
}

fs::path below(const fs::path& directory, const fs::path& file) {
  const fs::path rest = file.lexically_relative(directory);
  return rest.empty() || *rest.begin() == ".." ? fs::path() : rest;
}

bool passes_hidden_name(const fs::path& way) {
  return std::any_of(way.begin(), way.end(), [](const fs::path& name) {
    return name != ".." && name.native().starts_with('.');
  });
}

std::optional<Problem> objection_to_member(const fs::path& directory, const fs::path& file) {
  constexpr std::string_view kDumps[] = {".bin", ".raw", ".img",   ".rom", ".mem",
                                         ".dmp", ".pt",  ".trace", ".dump"};
  std::error_code ignored;
  if (!fs::is_regular_file(file, ignored)) return std::nullopt;
  try {
    if (is_elf_program(file)) return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // whoever reads it will say that it cannot be read
  }
  const fs::path real = real_path(file);
  const fs::path way = directory.empty() ? real : real.lexically_relative(real_path(directory));
  const bool inside = !directory.empty() && !below(real_path(directory), real).empty();
  const bool shared = extension_is_among(real, kDumps) && others_can_read(real);
  if (((inside || shared) && !passes_hidden_name(way)) || is_allowed(real)) return std::nullopt;
  return Problem{file, "is not read, as it may be a private file and no part of the capture",
                 "if it is meant, set UNSPOOL_ALLOW to " + real.parent_path().native()};
}

bool has_source_extension(const fs::path& file) {
  constexpr std::string_view kExtensions[] = {
      ".c",   ".cc",  ".cp",  ".cpp", ".cxx", ".c++",   ".cppm", ".ixx", ".h",   ".hh",
      ".hpp", ".hxx", ".h++", ".inc", ".inl", ".ipp",   ".tcc",  ".tpp", ".def", ".ino",
      ".cu",  ".cuh", ".m",   ".mm",  ".s",   ".sx",    ".asm",  ".rs",  ".go",  ".zig",
      ".d",   ".nim", ".adb", ".ads", ".pas", ".swift", ".f",    ".for", ".f77", ".f90",
      ".f95", ".f03", ".f08", ".ml",  ".hs",  ".y",     ".yy",   ".l",   ".ll",  ".pyx"};
  return extension_is_among(file, kExtensions);
}

bool may_show_source(const fs::path& file) {
  const fs::path real = real_path(file);
  // Those of the C++ library have no extension.
  const bool is_header =
      !real.has_extension() && real.native().find("/include/") != std::string::npos;
  return ((has_source_extension(real) || is_header) &&
          (others_can_read(real) || !below(real_path("."), real).empty())) ||
         is_allowed(real);
}

}  // namespace unspool
