#include "output/style.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "output/put.h"
#include "unspool/text.h"

namespace unspool {

Palette Palette::of(bool colour) {
  if (!colour) return {};
  return {"\33[m",   "\33[1m",  "\33[2m",  "\33[31m", "\33[32m",
          "\33[33m", "\33[34m", "\33[35m", "\33[36m"};
}

std::string grouped(uint64_t number) {
  return number < 1000 ? std::to_string(number)
                       : fmt::format("{},{:03}", grouped(number / 1000), number % 1000);
}

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", grouped(count), noun, count == 1 ? "" : "s");
}

std::string byte_size(uint64_t bytes) {
  if (bytes < 1024) return counted(bytes, "byte");
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB"};
  double size = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; size >= 1024 && unit + 1 < kUnits.size(); ++unit) size /= 1024;
  return fmt::format("{:.1f} {}", size, kUnits[unit]);
}

std::string percentage(uint64_t part, uint64_t whole) {
  if (part == 0) return "0%";
  if (part >= whole) return "100%";
  const double share = 100 * static_cast<double>(part) / static_cast<double>(whole);
  return share < 0.05 ? "<0.1%" : fmt::format("{:.1f}%", std::min(share, 99.9));
}

std::string_view first_bytes(std::string_view text, size_t most) {
  constexpr size_t kMostContinuations = 3;
  size_t size = std::min(most, text.size());
  const size_t least = size - std::min(size, kMostContinuations);
  while (size > least && size < text.size() && (text[size] & 0xc0) == 0x80) --size;
  return text.substr(0, size);
}

std::string expand_tabs(std::string_view line, size_t stop) {
  std::string text;
  for (const char c : line)
    text.append(c == '\t' ? stop - text.size() % stop : 1, c == '\t' ? ' ' : c);
  return text;
}

std::string inline_text(std::string_view text) {
  return printable(
      expand_tabs(text.substr(std::min(text.find_first_not_of(" \t"), text.size())), 1));
}

void Table::add(std::vector<std::string> cells, std::string_view colour) {
  for (std::string& cell : cells) cell = printable(cell);
  cells.resize(columns_.size());
  rows_.push_back({std::move(cells), colour});
}

void Table::write(Sink& sink, const Palette& palette) const {
  Row headings{.colour = palette.dim};
  std::vector<size_t> widths;
  for (const Column& column : columns_) {
    size_t width = 0;
    for (const Row& row : rows_) width = std::max(width, row.cells[widths.size()].size());
    widths.push_back(width == 0 ? 0 : std::max(width, column.heading.size()));
    headings.cells.push_back(column.heading);
  }
  const auto write_row = [&](const Row& row) {
    std::string line;
    for (size_t i = 0; i < widths.size(); ++i) {
      if (widths[i] == 0) continue;
      line += columns_[i].numeric ? fmt::format("  {:>{}}", row.cells[i], widths[i])
                                  : fmt::format("  {:<{}}", row.cells[i], widths[i]);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    sink << row.colour << line << (row.colour.empty() ? "" : palette.plain) << "\n";
  };
  write_row(headings);
  for (const Row& row : rows_) write_row(row);
}

}  // namespace unspool
