#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <string>
#include <string_view>

#include "output/json.h"
#include "output/put.h"
#include "output/source_files.h"
#include "output/style.h"
#include "unspool/annotate.h"
#include "unspool/text.h"

namespace unspool {
namespace {

constexpr size_t kLongestLine = 200;

class AnnotatedText {
 public:
  AnnotatedText(const AnnotatedFunction& function, Sink& sink, bool colour)
      : function_(function), sink_(sink), palette_(Palette::of(colour)) {}

  void write() {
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
  }

 private:
  std::string source(const std::string& file, uint32_t line) {
    constexpr size_t kTab = 4;
    std::string text;
    for (const char letter : files_.line(function_.image.path, file, line).substr(0, kLongestLine))
      text.append(letter == '\t' ? kTab - text.size() % kTab : 1, letter == '\t' ? ' ' : letter);
    return text;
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
    sink_ << "\n"
          << palette_.cyan << printable(file) << palette_.plain << (found ? "" : " (not found)")
          << "\n";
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
    std::string text = fmt::format("{}:{}{}{}", inner.file.substr(inner.file.rfind('/') + 1),
                                   inner.line, statement.empty() ? "" : "  ", statement);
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

void write_annotated(Sink& sink, const AnnotatedTarget& target) {
  sink << R"({"count": )" << Decimal{target.count};
  if (target.address) sink << R"(, "address": ")" << Hex{*target.address} << "\"";
  if (!target.name.empty()) sink << R"(, "name": )" << json_string(target.name);
  sink << "}";
}

void write_annotated(Sink& sink, const SourceFrame& frame) {
  sink << R"({"function": )" << json_string(demangle(frame.function)) << R"(, "file": )"
       << json_string(frame.file) << R"(, "line": )" << Decimal{frame.line} << "}";
}

template <typename Item>
void write_annotated(Sink& sink, std::string_view member, const std::vector<Item>& items) {
  sink << ", \"" << member << "\": [";
  for (const Item& item : items) write_annotated(sink << (&item == items.data() ? "" : ", "), item);
  sink << "]";
}

void write_annotated(Sink& sink, const AnnotatedInstruction& instruction) {
  sink << R"({"address": ")" << Hex{instruction.address} << R"(", "text": )"
       << json_string(instruction.text) << R"(, "count": )" << Decimal{instruction.count};
  if (instruction.samples != 0) sink << R"(, "samples": )" << Decimal{instruction.samples};
  if (is_branch(instruction.kind)) {
    sink << R"(, "branch": ")" << name(instruction.kind) << R"(", "conditional": )"
         << (instruction.conditional ? "true" : "false") << R"(, "taken": )"
         << Decimal{instruction.taken} << R"(, "not_taken": )" << Decimal{instruction.not_taken};
    write_annotated(sink, "targets", instruction.targets);
  }
  if (!instruction.frames.empty()) write_annotated(sink, "frames", instruction.frames);
  sink << "}";
}

}  // namespace

void write_annotated_text(const AnnotatedFunction& function, Sink& sink, bool colour) {
  AnnotatedText(function, sink, colour).write();
}

void write_annotated_json(const AnnotatedFunction& function, Sink& sink) {
  sink << R"({"version": )" << Decimal{kJsonVersion} << R"(, "name": )"
       << json_string(function.name) << R"(, "symbol": )" << json_string(function.symbol)
       << R"(, "image": )" << json_string(function.image.name) << R"(, "address": ")"
       << Hex{function.address} << R"(", "instructions": )" << Decimal{function.instructions}
       << R"(, "samples": )" << Decimal{function.samples} << R"(, "faults": )"
       << Decimal{function.totals.faults} << ",\n \"lines\": [";
  SourceFiles files;
  for (const AnnotatedLine& line : function.lines) {
    sink << (&line == function.lines.data() ? "" : ",") << "\n  " << R"({"file": )"
         << json_string(line.file) << R"(, "line": )" << Decimal{line.line} << R"(, "count": )"
         << Decimal{line.count} << R"(, "instructions": )" << Decimal{line.instructions};
    if (line.samples != 0) sink << R"(, "samples": )" << Decimal{line.samples};
    if (const auto text = files.line(function.image.path, line.file, line.line); !text.empty())
      sink << R"(, "text": )" << json_string(text.substr(0, kLongestLine));
    sink << "}";
  }
  sink << "],\n \"code\": [";
  for (const AnnotatedInstruction& instruction : function.code)
    write_annotated(sink << (&instruction == function.code.data() ? "" : ",") << "\n  ",
                    instruction);
  sink << "]}\n";
}

}  // namespace unspool
