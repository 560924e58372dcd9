// The text files that lie beside a trace: one fact a line.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "capture/system/image_finder.h"
#include "unspool/error.h"

namespace unspool {

// Calls `take` with each line that is not blank or a comment. Those for which it returns false make
// one problem, whose remedy shows the `form` that a line should have.
void read_side_text(const ImageFinder::File& file, std::string_view form,
                    const std::function<bool(std::string_view line)>& take,
                    std::vector<Problem>& problems);

// Takes the first word, and the space after it, off `line`. Empty if there is none.
std::string_view take_word(std::string_view& line);
// With or without 0x.
[[nodiscard]] std::optional<uint64_t> parse_hex_word(std::string_view word);

}  // namespace unspool
