#pragma once

#include <string_view>

namespace unspool::report {

// The page up to where its data goes. embed_page.cmake makes it of page/ and the chart library.
[[nodiscard]] std::string_view page();

}  // namespace unspool::report
