// A capture or a program that someone else made can name any file of ours, and what we make of it
// may be sent back to them. These say which named files are read; docs/safety.md has the rules.
// Each allows all that is under a directory listed in UNSPOOL_ALLOW.
#pragma once

#include <filesystem>
#include <optional>

#include "unspool/error.h"

namespace unspool {

// With no links in it. Empty if it cannot be had.
[[nodiscard]] std::filesystem::path real_path(const std::filesystem::path& path);
// The rest of `file` below `directory`; empty if it is not there.
[[nodiscard]] std::filesystem::path below(const std::filesystem::path& directory,
                                          const std::filesystem::path& file);
[[nodiscard]] bool passes_hidden_name(const std::filesystem::path& way);

// Why `file` may not be read as trace, code or description for a capture that owns `directory`
// (empty: none). Nothing if it may, or if there is no such regular file.
[[nodiscard]] std::optional<Problem> objection_to_member(const std::filesystem::path& directory,
                                                         const std::filesystem::path& file);

[[nodiscard]] bool has_source_extension(const std::filesystem::path& file);
// Whether the text of a file that debug information names may be shown.
[[nodiscard]] bool may_show_source(const std::filesystem::path& file);

}  // namespace unspool
