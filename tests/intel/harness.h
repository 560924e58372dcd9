#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "encoders/bts_encoder.h"
#include "support/decoding.h"
#include "support/files.h"

namespace unspool::test {

using Lines = std::vector<std::string>;

// An ELF file with `code` at `address`, and no sections.
std::string elf_of(const std::vector<uint8_t>& code, uint64_t address, uint16_t machine = 62);

// ASCII text as Windows saves it, with a byte order mark.
std::string as_utf16(std::string_view text);

// What opening throws, or "".
std::string refusal(const std::string& input, const OpenOptions& options = {});
// The causes of its problems, a line each.
std::string problems_of(const Capture& capture);

}  // namespace unspool::test
