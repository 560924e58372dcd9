#include "output/json.h"
#include "output/put.h"
#include "output/source_files.h"
#include "unspool/annotate.h"

namespace unspool {
namespace {

void write_target(Sink& sink, const AnnotatedTarget& target) {
  sink << R"({"count": )" << Decimal{target.count};
  if (target.address) sink << R"(, "address": ")" << Hex{*target.address} << "\"";
  if (!target.name.empty()) sink << R"(, "name": )" << JsonText{target.name};
  sink << "}";
}

void write_frame(Sink& sink, const SourceFrame& frame) {
  sink << R"({"function": )" << JsonText{demangle(frame.function)} << R"(, "file": )"
       << JsonText{frame.file} << R"(, "line": )" << Decimal{frame.line} << "}";
}

void write_instruction(Sink& sink, const AnnotatedInstruction& instruction) {
  sink << R"({"address": ")" << Hex{instruction.address} << R"(", "text": )"
       << JsonText{instruction.text} << R"(, "count": )" << Decimal{instruction.count};
  if (instruction.samples != 0) sink << R"(, "samples": )" << Decimal{instruction.samples};
  if (is_branch(instruction.kind)) {
    sink << R"(, "branch": ")" << name(instruction.kind) << R"(", "conditional": )"
         << (instruction.conditional ? "true" : "false") << R"(, "taken": )"
         << Decimal{instruction.taken} << R"(, "not_taken": )" << Decimal{instruction.not_taken};
    write_array(sink, "targets", instruction.targets, "", write_target);
  }
  if (!instruction.frames.empty()) write_array(sink, "frames", instruction.frames, "", write_frame);
  sink << "}";
}

}  // namespace

EmbeddedSource write_annotated_json(const AnnotatedFunction& function, Sink& sink) {
  sink << R"({"version": )" << Decimal{kJsonVersion} << R"(, "name": )" << JsonText{function.name}
       << R"(, "symbol": )" << JsonText{function.symbol} << R"(, "image": )"
       << JsonText{function.image.name} << R"(, "address": ")" << Hex{function.address}
       << R"(", "instructions": )" << Decimal{function.instructions} << R"(, "samples": )"
       << Decimal{function.samples} << R"(, "faults": )" << Decimal{function.totals.faults};
  SourceFiles files;
  write_array(sink, "lines", function.lines, "\n  ", [&](Sink& out, const AnnotatedLine& line) {
    out << R"({"file": )" << JsonText{line.file} << R"(, "line": )" << Decimal{line.line}
        << R"(, "count": )" << Decimal{line.count} << R"(, "instructions": )"
        << Decimal{line.instructions};
    if (line.samples != 0) out << R"(, "samples": )" << Decimal{line.samples};
    if (const auto text = files.line(function.image.path, line.file, line.line); !text.empty())
      out << R"(, "text": )" << JsonText{text};
    out << "}";
  });
  write_array(sink, "code", function.code, "\n  ", write_instruction);
  sink << "}\n";
  return files.used();
}

}  // namespace unspool
