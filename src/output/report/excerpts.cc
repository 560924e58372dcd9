#include "output/report/excerpts.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "output/report/source_gate.h"
#include "output/source_files.h"
#include "output/style.h"
#include "unspool/text.h"

namespace unspool::report {
namespace {

constexpr uint32_t kContextLines = 3;
constexpr size_t kMostLineBytes = 240;
constexpr size_t kMostTextBytes = size_t{8} << 20;

using Text = std::span<const std::string_view>;

std::string shown_line(std::string_view line) {
  constexpr size_t kTabStop = 8;
  const std::string_view start = first_bytes(line, kMostLineBytes);
  const std::string text = expand_tabs(start, kTabStop);
  const bool is_cut = start.size() < line.size() || text.size() > kMostLineBytes;
  return printable(first_bytes(text, kMostLineBytes)) + (is_cut ? "…" : "");
}

std::optional<Problem> objection(const FileCoverage& file, Text text) {
  const auto has = [&](std::string_view part) {
    return std::ranges::any_of(text, [&](auto line) { return line.find(part) != line.npos; });
  };
  if (text.empty()) return Problem{file.path, "it is empty"};
  if (has({"\0", 1})) return Problem{file.path, "it is not text"};
  if (has("PRIVATE KEY-----") || has("PRIVATE KEY BLOCK-----"))
    return Problem{file.path, "it may hold a private key"};
  if (text.size() < file.lines.back().number) {
    return Problem{file.path, "it is shorter than the file that was compiled",
                   "check out the version that was built"};
  }
  return std::nullopt;
}

// The text around the lines that ran at least `least` times, if it fits in `room`, which it takes.
std::vector<Excerpt> cut(const FileCoverage& file, Text text, uint64_t least, size_t& room) {
  std::vector<Excerpt> excerpts;
  size_t bytes = 0;
  uint32_t next = 1;
  for (const LineCoverage& line : file.lines) {
    if (line.count < least) continue;
    const uint32_t first = line.number - std::min(line.number - 1, kContextLines);
    if (excerpts.empty() || first > next) excerpts.push_back({next = first});
    for (; next <= std::min<size_t>(line.number + kContextLines, text.size()); ++next)
      bytes += excerpts.back().lines.emplace_back(shown_line(text[next - 1])).size() + 1;
    if (bytes > room) return {};
  }
  room -= bytes;
  return excerpts;
}

uint64_t heat(const FileCoverage& file) {
  uint64_t sum = 0;
  for (const LineCoverage& line : file.lines) sum += line.count;
  return sum;
}

class Embedder {
 public:
  Embedder(SourceGate gate, EmbeddedSource& embedded)
      : gate_(std::move(gate)), embedded_(embedded) {}

  void fill(ListedFile& file) {
    const std::optional<Problem> problem = take_text(file);
    if (!problem) return;
    file.withheld = problem->cause;
    embedded_.withheld.push_back(*problem);
  }

 private:
  std::optional<Problem> take_text(ListedFile& listed) {
    const FileCoverage& file = *listed.coverage;
    const std::variant<std::string, Problem> found = gate_.find(file.path);
    if (const auto* refusal = std::get_if<Problem>(&found)) return *refusal;
    const auto& path = std::get<std::string>(found);
    SourceFiles reader;
    const Text text = reader.lines("", path);
    if (!reader.used().withheld.empty()) return reader.used().withheld.front();
    if (std::optional<Problem> problem = objection(file, text)) return problem;

    // What did not run may take only half of the room, so that one huge file leaves some.
    size_t half = room_ / 2;
    listed.excerpts = cut(file, text, 0, half);
    room_ -= room_ / 2 - half;
    if (listed.excerpts.empty()) listed.excerpts = cut(file, text, 1, room_);
    if (listed.excerpts.empty())
      return Problem{file.path, "hotter files fill the 8 MiB that a report has for text"};
    embedded_.files.push_back(path);
    return std::nullopt;
  }

  SourceGate gate_;
  EmbeddedSource& embedded_;
  size_t room_ = kMostTextBytes;
};

}  // namespace

std::vector<ListedFile> list_files(const Coverage& coverage, const ReportOptions& options,
                                   EmbeddedSource& embedded) {
  std::vector<std::pair<uint64_t, const FileCoverage*>> by_heat;
  for (const FileCoverage& file : coverage.files) by_heat.emplace_back(heat(file), &file);
  std::ranges::stable_sort(by_heat, std::greater(), [](const auto& each) { return each.first; });

  std::vector<std::string> images;
  for (const ImageCoverage& image : coverage.images) images.push_back(image.info.path);
  Embedder embedder({options, images}, embedded);
  std::vector<ListedFile> files;
  for (const auto& [count, file] : by_heat) {
    ListedFile& listed = files.emplace_back(ListedFile{file});
    if (!options.source_text)
      listed.withheld = "it was made without source text";
    else if (count == 0)
      listed.withheld = "none of the file was seen to run";
    else
      embedder.fill(listed);
  }
  return files;
}

}  // namespace unspool::report
