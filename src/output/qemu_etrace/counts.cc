#include <fmt/core.h>

#include <algorithm>

#include "base/buffer.h"
#include "output/put.h"
#include "output/source_files.h"
#include "unspool/error.h"
#include "unspool/qemu_etrace.h"

namespace unspool::qemu_etrace {

std::string as_written(const std::string& path) {
  return path.starts_with('/') ? path : "./" + path;
}

void write_lcov(Coverage coverage, Sink& sink) {
  for (FileCoverage& file : coverage.files) {
    file.path = as_written(file.path);
    for (SourceFunction& function : file.functions) function.line = function.entry_line;
  }
  write_coverage_lcov(coverage, sink);
}

void write_qcov(const FileCoverage& file, const std::string& source, const CoverageGaps& gaps,
                Sink& sink) {
  constexpr uint64_t kMaxBytes = uint64_t{64} << 20;
  refuse_private_source(source);
  const Buffer contents = Buffer::map(source);
  if (contents.size() > kMaxBytes) throw Error({source, "is over 64 MiB"});
  const auto write_line = [&sink](std::string_view count, uint32_t number, std::string_view text) {
    sink << fmt::format("{:>8}:{:5}:", count, number) << text << "\n";
  };
  if (gaps.any()) write_line("-", 0, describe(gaps));
  auto known = file.lines.begin();
  uint32_t number = 1;
  for (std::string_view rest = as_text(contents.bytes()); !rest.empty(); ++number) {
    const std::string_view text = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(text.size() + 1, rest.size()));
    if (known == file.lines.end() || known->number != number) {
      write_line("-", number, text);
    } else {
      write_line(known->count == 0 ? "#####" : std::to_string(known->count), number, text);
      ++known;
    }
  }
}

}  // namespace unspool::qemu_etrace
