#include "replay/documents.h"

#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include "unspool/text.h"

namespace unspool::replay {
namespace {

std::string attribute(std::string_view text) {
  return absl::StrReplaceAll(printable(text), {{"&", "&amp;"}, {"<", "&lt;"}, {"\"", "&quot;"}});
}

}  // namespace

// With no registers in it, GDB keeps its default set, and learns of an M profile from the ELF file.
std::string target_document(const Machine& machine) {
  if (machine.architecture.empty()) return "<target/>";
  return fmt::format("<target><architecture>{}</architecture></target>", machine.architecture);
}

std::string threads_document(const Session& session) {
  std::string text = "<threads>";
  for (const ThreadHistory* history : session.threads()) {
    text += fmt::format(R"(<thread id="{:x}" name="{}"/>)", history->id,
                        attribute(history->thread.name));
  }
  return text + "</threads>";
}

std::string libraries_document(const Program& program) {
  std::string text = "<library-list>";
  for (const Module& library : program.libraries()) {
    text += fmt::format(R"(<library name="{}"><segment address="{:#x}"/></library>)",
                        attribute(program.path(library.image)), program.base(library));
  }
  return text + "</library-list>";
}

// GDB tells libraries apart by `lm`, the address of the loader's entry, which any number will do
// for.
std::string svr4_libraries_document(const Program& program) {
  std::string text = R"(<library-list-svr4 version="1.0">)";
  for (const Module& library : program.libraries()) {
    const ElfSection* dynamic = program.file(library).section(".dynamic");
    text += fmt::format(R"(<library name="{}" lm="{:#x}" l_addr="{:#x}" l_ld="{:#x}" lmid="0"/>)",
                        attribute(program.loaded_name(library.image)), library.image + 1,
                        library.bias, dynamic != nullptr ? dynamic->address + library.bias : 0);
  }
  return text + "</library-list-svr4>";
}

std::string memory_document(const Program& program, const ScriptLink& script) {
  const auto memory = [](uint64_t start, uint64_t size) {
    return fmt::format(R"(<memory start="{:#x}" length="{:#x}"/>)", start, size);
  };
  std::string text = "<traceframe-info>" + memory(script.table(), ScriptLink::kTableSize);
  for (const Extent& extent : program.known()) text += memory(extent.start, extent.bytes.size());
  return text + "</traceframe-info>";
}

// The newest block comes first, and ends with the instruction that is yet to run.
std::string btrace_document(const Place& place, uint64_t most) {
  std::string text = R"(<btrace version="1.0">)";
  const Element& here = place.slice.elements()[place.element];
  uint64_t begin = has_path(here) ? here.range().start : place.address;
  uint64_t end = place.address;
  const auto add_block = [&] {
    text += fmt::format(R"(<block begin="{:#x}" end="{:#x}"/>)", begin, end);
  };
  uint64_t count = place.instruction;
  look_back(place, [&](const Slice& slice, size_t index) {
    const Element& element = slice.elements()[index];
    if (count >= most || is_gap(element)) return false;
    if (!has_path(element)) return true;
    const Range& range = element.range();
    if (range.end != begin) {
      add_block();
      end = range.last_address();
    }
    begin = range.start;
    count += range.count;
    return true;
  });
  add_block();
  return text + "</btrace>";
}

}  // namespace unspool::replay
