// The look that the formats for people share.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "unspool/sink.h"

namespace unspool {

// Terminal escapes; all empty without colour.
struct Palette {
  static Palette of(bool colour);

  std::string_view plain, bold, dim, red, green, yellow, blue, magenta, cyan;
};

std::string grouped(uint64_t number);                        // 1,234,567
std::string counted(uint64_t count, std::string_view noun);  // 1 fault; 1,200 faults
std::string byte_size(uint64_t bytes);                       // 300 bytes; 1.5 MiB
std::string percentage(uint64_t part, uint64_t whole);       // never 0.0% or 100.0% by rounding

// At most so many bytes, and no part of a character.
std::string_view first_bytes(std::string_view text, size_t most);
std::string expand_tabs(std::string_view line, size_t stop);
// As part of another line: printable, with no indentation, and with a space for a tab.
std::string inline_text(std::string_view text);

// Aligned columns under headings. A column with nothing in it is left out.
class Table {
 public:
  struct Column {
    std::string heading;
    bool numeric = false;
  };

  explicit Table(std::vector<Column> columns) : columns_(std::move(columns)) {}

  // The cells are made printable. `colour` is one of a Palette's.
  void add(std::vector<std::string> cells, std::string_view colour = {});
  void write(Sink& sink, const Palette& palette) const;

 private:
  struct Row {
    std::vector<std::string> cells;
    std::string_view colour;
  };

  std::vector<Column> columns_;
  std::vector<Row> rows_;
};

}  // namespace unspool
