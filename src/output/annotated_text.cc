#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <string>
#include <string_view>

#include "analysis/places.h"
#include "output/put.h"
#include "output/source_files.h"
#include "output/style.h"
#include "unspool/annotate.h"
#include "unspool/text.h"

namespace unspool {
namespace {

class AnnotatedText {
 public:
  AnnotatedText(const AnnotatedFunction& function, Sink& sink, bool colour)
      : function_(function), sink_(sink), palette_(Palette::of(colour)) {}

  EmbeddedSource write() {
    const bool exact = function_.instructions != 0;
    const bool sampled = function_.samples != 0;
    sink_ << palette_.bold << printable(function_.name) << palette_.plain
          << (function_.image.name.empty() ? "" : " in ") << printable(function_.image.name) << ": "
          << (exact ? counted(function_.instructions, "instruction") : "")
          << (exact && sampled ? " and " : "")
          << (sampled ? counted(function_.samples, "sample") : "")
          << (function_.totals.faults == 0 ? "" : ", from a trace with gaps") << "\n";
    if (function_.lines.empty())
      sink_ << "\nThere are no source lines: it was not built with -g.\n";
    for (std::span<const AnnotatedLine> rest = function_.lines; !rest.empty();) {
      const size_t size = std::ranges::count(rest, rest.front().file, &AnnotatedLine::file);
      write_source(rest.first(size));
      rest = rest.subspan(size);
    }
    write_code();
    return files_.used();
  }

 private:
  std::string source(const std::string& file, uint32_t line) {
    constexpr size_t kTab = 4;
    return expand_tabs(files_.line(function_.image.path, file, line), kTab);
  }

  // A column is empty, and so left out, where the function has none of its kind.
  static std::string cell(uint64_t count, uint64_t total) {
    return total == 0 ? "" : grouped(count);
  }

  [[nodiscard]] std::string_view shade(uint64_t count, uint64_t samples) const {
    return count == 0 && samples == 0 ? palette_.dim : "";
  }

  void write_source(std::span<const AnnotatedLine> lines) {
    constexpr uint32_t kMostBetween = 12;  // lines with no code
    const std::string& file = lines.front().file;
    const bool found = std::ranges::any_of(
        lines, [&](const AnnotatedLine& line) { return !source(file, line.line).empty(); });
    sink_ << "\n" << palette_.cyan << printable(file) << palette_.plain;
    if (!found)
      sink_ << (files_.exists(function_.image.path, file) ? " (not shown)" : " (not found)");
    sink_ << "\n";
    Table table({{"count", true},
                 {"instructions", true},
                 {"share", true},
                 {"samples", true},
                 {"line", true},
                 {"source"}});
    uint32_t next = lines.front().line;
    for (const AnnotatedLine& line : lines) {
      if (found && line.line - next > kMostBetween)
        table.add({"", "", "", "", "..."});
      else if (found)
        for (; next < line.line; ++next)
          table.add({"", "", "", "", std::to_string(next), source(file, next)});
      next = line.line + 1;
      const uint64_t total = function_.instructions;
      table.add({cell(line.count, total), cell(line.instructions, total),
                 total == 0 ? "" : percentage(line.instructions, total),
                 cell(line.samples, function_.samples), std::to_string(line.line),
                 source(file, line.line)},
                shade(line.count, line.samples));
    }
    table.write(sink_, palette_);
  }

  std::string heading(const std::vector<SourceFrame>& frames) {
    const SourceFrame& inner = frames.front();
    if (inner.line == 0) return "(no line)";
    std::string statement = source(inner.file, inner.line);
    statement.erase(0, statement.find_first_not_of(' '));
    std::string text = fmt::format("{}:{}{}{}", base_name(inner.file), inner.line,
                                   statement.empty() ? "" : "  ", statement);
    if (frames.size() > 1)
      text +=
          fmt::format("  ({}, inlined at line {})", demangle(inner.function), frames.back().line);
    return text;
  }

  [[nodiscard]] static std::string describe(const AnnotatedInstruction& instruction) {
    std::string text = "  " + instruction.text;
    if (!is_indirect(instruction.kind) && !instruction.targets.empty() &&
        !instruction.targets.front().name.empty())
      text += " <" + instruction.targets.front().name + ">";
    const uint64_t decided = instruction.taken + instruction.not_taken;
    if (!instruction.conditional || decided == 0) return text;
    return fmt::format("{:<36}  taken {} ({}), not taken {}", text, grouped(instruction.taken),
                       percentage(instruction.taken, decided), grouped(instruction.not_taken));
  }

  void add_targets(Table& table, const AnnotatedInstruction& instruction) const {
    constexpr size_t kMostTargets = 8;
    const auto add = [&](const std::string& name, uint64_t count) {
      table.add({"", "", "",
                 fmt::format("    -> {}  {} ({})", name, grouped(count),
                             percentage(count, instruction.taken))},
                palette_.yellow);
    };
    uint64_t others = 0;
    for (size_t i = 0; i < instruction.targets.size(); ++i) {
      const auto& [address, name, count] = instruction.targets[i];
      if (i >= kMostTargets)
        others += count;
      else
        add(!address       ? "[not traced]"
            : name.empty() ? fmt::format("{:#x}", *address)
                           : name,
            count);
    }
    if (others != 0)
      add(fmt::format("[{} more]", grouped(instruction.targets.size() - kMostTargets)), others);
  }

  void write_code() {
    Table table({{"count", true}, {"samples", true}, {"address", true}, {"instruction"}});
    std::string latest;
    for (const AnnotatedInstruction& instruction : function_.code) {
      if (!function_.lines.empty()) {
        std::string text = instruction.frames.empty() ? "(no line)" : heading(instruction.frames);
        if (text != latest) table.add({"", "", "", latest = std::move(text)}, palette_.cyan);
      }
      table.add({cell(instruction.count, function_.instructions),
                 cell(instruction.samples, function_.samples),
                 fmt::format("{:x}", instruction.address), describe(instruction)},
                shade(instruction.count, instruction.samples));
      if (is_indirect(instruction.kind)) add_targets(table, instruction);
    }
    table.write(sink_ << "\n", palette_);
  }

  const AnnotatedFunction& function_;
  Sink& sink_;
  Palette palette_;
  SourceFiles files_;
};

}  // namespace

EmbeddedSource write_annotated_text(const AnnotatedFunction& function, Sink& sink, bool colour) {
  return AnnotatedText(function, sink, colour).write();
}

}  // namespace unspool
