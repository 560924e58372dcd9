// Care for the files that a run reads.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace unspool::cli {

[[nodiscard]] bool is_elf_file(const std::string& path);

// Throws UsageError if `output`, given with `option`, is one of `inputs` under any name, or is an
// ELF file. Empty or "-" is standard output.
void refuse_input_as_output(const std::string& output, std::span<const std::string> inputs,
                            std::string_view option = "-o");
// The same for every file that is mapped, which includes those that were found only when they were
// needed, as debug files are.
void refuse_mapped_file_as_output(const std::string& output);
// The same for every file with contents under `directory`, for a capture whose files are not known.
void refuse_file_under_as_output(const std::string& output, const std::string& directory);

// From now on, a mapped file that becomes shorter ends the command with a message, not SIGBUS.
void catch_shrinking_files();

}  // namespace unspool::cli
