// unspool._core: what cannot be written in Python. _core.pyi gives its types.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "gil.h"
#include "intake.h"
#include "rows.h"
#include "unspool/coverage_checks.h"
#include "unspool/cursor.h"
#include "unspool/profile.h"
#include "unspool/summary.h"

namespace unspool::python {
namespace {

namespace py = pybind11;

// Asks work that nobody waits for any more to end.
struct Stop {
  std::atomic<bool> flag = false;
};

ReadOptions reading(const Stop& stop, unsigned threads, bool time) {
  return {.threads = threads, .time = time, .progress = [&stop](uint64_t, uint64_t) {
            if (stop.flag) throw std::runtime_error("interrupted");
          }};
}

template <class T>
void take(const py::dict& from, const char* name, T& value) {
  value = from[name].cast<T>();
}

Capture open_capture(const Stop& stop, const std::string& input, const py::dict& given) {
  using Images = std::vector<std::pair<std::string, std::optional<uint64_t>>>;
  using Span = std::optional<std::vector<uint64_t>>;
  OpenOptions options{.stop = &stop.flag};
  for (const auto& [path, at] : given["elf"].cast<Images>()) options.elfs.push_back({path, at});
  for (const auto& [path, at] : given["raw"].cast<Images>()) options.raws.push_back({path, at});
  take(given, "symfs", options.symfs);
  take(given, "protocol", options.protocol);
  take(given, "framing", options.framing);
  take(given, "settings", options.settings);
  Selection& selection = options.selection;
  take(given, "buffer", selection.buffer);
  take(given, "trace_id", selection.trace_id);
  take(given, "cpu", selection.cpu);
  take(given, "pid", selection.pid);
  take(given, "tid", selection.tid);
  take(given, "last", selection.last);
  if (const Span span = given["instructions"].cast<Span>())
    selection.instructions = InstructionSpan{span->at(0), span->at(1)};
  if (const Span span = given["time"].cast<Span>())
    selection.time = TimeSpan{{span->at(0), static_cast<uint32_t>(span->at(1))},
                              {span->at(2), static_cast<uint32_t>(span->at(3))}};
  return unlocked([&] { return Capture::open(input, options); });
}

py::tuple profile_of(const Capture& capture, const Stop& stop, unsigned threads, bool inclusive) {
  Account account;
  const std::string json = unlocked([&] {
    return written([&](Sink& sink) {
      const auto write = [&](const auto& profile) {
        account = profile.account;
        write_profile_json(capture, profile, sink);
      };
      const ReadOptions options = reading(stop, threads, inclusive);
      if (inclusive)
        write(profile_calls(capture, options));
      else
        write(make_profile(capture.code(), capture.count(options)));
    });
  });
  return py::make_tuple(py::bytes(json), row(capture, account));
}

CoverageOptions coverage_options(const py::dict& given) {
  CoverageOptions options;
  take(given, "named_images", options.named_images);
  take(given, "images", options.images);
  for (const std::string& each : given["include"].cast<std::vector<std::string>>())
    options.includes.push_back(SourcePattern::parse(each, "include"));
  for (const std::string& each : given["exclude"].cast<std::vector<std::string>>())
    options.excludes.push_back(SourcePattern::parse(each, "exclude"));
  return options;
}

// The refusal is returned and not thrown, so that the warnings that explain it can come first.
py::tuple coverage_of(const std::vector<std::pair<std::string, Capture>>& inputs, const Stop& stop,
                      unsigned threads, const py::dict& given) {
  for (const auto& [path, capture] : inputs) refuse_chained(capture, path);
  CoverageCollector collector(coverage_options(given));
  py::list accounts;
  for (const auto& input : inputs) {
    const Capture& capture = input.second;
    accounts.append(row(capture, unlocked([&] {
                          const Counts counts = capture.count(reading(stop, threads, false));
                          collector.add(capture, counts);
                          return counts.account;
                        })));
  }
  const Coverage coverage = unlocked([&] { return collector.coverage(); });
  py::list problems;
  for (const Problem& problem : coverage.problems) problems.append(row(problem));
  py::object refusal = py::none();
  try {
    for (const Problem& problem : check_coverage(coverage, inputs.at(0).first, false))
      problems.append(row(problem));
  } catch (const Error& error) {
    refusal = row(error.problem());
  }
  const std::string json =
      unlocked([&] { return written([&](Sink& sink) { write_coverage_json(coverage, sink); }); });
  return py::make_tuple(py::bytes(json), accounts, problems, refusal);
}

// With none given, any that has code at `address`, so long as it is the same in all that do.
SpaceId space_for(const Code& code, uint64_t address, std::optional<SpaceId> given) {
  if (given && *given >= code.space_count()) throw py::value_error("there is no such space");
  if (given) return *given;
  SpaceId result = 0;
  std::optional<MappingInfo> found;
  for (SpaceId space = 0; space < code.space_count(); ++space) {
    const std::optional<MappingInfo> mapping = code.mapping(space, address);
    if (!mapping) continue;
    if (found && (found->image != mapping->image ||
                  found->start - found->offset != mapping->start - mapping->offset))
      throw py::value_error("different code was at this address; give the space of a range");
    found = mapping;
    result = space;
  }
  return result;
}

py::object symbol_at(const Capture& capture, uint64_t address, std::optional<SpaceId> space) {
  const Code& code = capture.code();
  const auto symbol =
      unlocked([&] { return code.symbol(space_for(code, address, space), address); });
  if (!symbol) return py::none();
  return py::make_tuple(text(demangle(symbol->name)), text(symbol->name), symbol->start,
                        symbol->end, symbol->image);
}

py::list lines_at(const Capture& capture, uint64_t address, std::optional<SpaceId> space) {
  const Code& code = capture.code();
  py::list result;
  for (const SourceFrame& frame :
       unlocked([&] { return code.frames(space_for(code, address, space), address); }))
    result.append(py::make_tuple(text(demangle(frame.function)), text(frame.file), frame.line));
  return result;
}

Isa isa_numbered(uint8_t number) { return std::min(static_cast<Isa>(number), Isa::kUnknown); }

void bind_capture(py::module_& module) {
  py::class_<Capture>(module, "Capture")
      .def(py::init(&open_capture), py::keep_alive<1, 2>())
      .def("info",
           [](const Capture& capture) {
             return py::bytes(unlocked(
                 [&] { return written([&](Sink& sink) { write_info_json(capture, sink); }); }));
           })
      .def("problems",
           [](const Capture& capture) {
             py::list result;
             for (const Problem& problem : capture.problems()) result.append(row(problem));
             return result;
           })
      .def("profile", &profile_of)
      .def("symbol", &symbol_at)
      .def("lines", &lines_at)
      .def("addresses",
           [](const Capture& capture, SpaceId space, uint64_t start, uint64_t end, uint32_t count,
              uint8_t isa) {
             const Code& code = capture.code();
             return code.addresses(space_for(code, start, space),
                                   {start, end, count, isa_numbered(isa)});
           })
      .def("disassemble", [](const Capture& capture, uint64_t address, uint8_t isa,
                             std::optional<SpaceId> space) {
        const Code& code = capture.code();
        return text(code.disassemble(space_for(code, address, space), isa_numbered(isa), address));
      });
  module.def("coverage", &coverage_of);
}

// An object of the library that only one thread may use at a time.
template <class T>
struct Sole {
  template <class... Arguments>
  explicit Sole(const Arguments&... arguments) : value(arguments...) {}

  template <class Work>
  auto use(Work work) {
    const Claim claim(busy);
    return unlocked([&] { return work(value); });
  }

  T value;
  bool busy = false;
};

py::list next_elements(Sole<Intake>& self) {
  const Claim claim(self.busy);
  Intake& intake = self.value;
  const Batch batch = unlocked([&] { return intake.next(); });
  py::list result;
  for (const Element& element : batch.elements) {
    SpaceId& space = intake.space(batch.source);
    if (element.kind() == ElementKind::kContext) space = element.context().space;
    result.append(row(intake.capture(), batch, space, element));
  }
  return result;
}

// The view that is taken of `array` keeps it from being resized meanwhile.
std::pair<size_t, size_t> fill_array(Sole<Intake>& self, const py::buffer& array) {
  const py::buffer_info view = array.request(true);
  if (view.ndim != 1 || view.itemsize != sizeof(uint64_t) || view.strides[0] != view.itemsize)
    throw py::value_error("give contiguous 64-bit words");
  Columns columns({static_cast<uint64_t*>(view.ptr), static_cast<size_t>(view.size)});
  self.use([&](Intake& intake) { intake.fill(columns); });
  return {columns.size, columns.run_count};
}

void bind_intake(py::module_& module) {
  using Self = Sole<Intake>;
  const auto make = [](const Capture& capture, const Stop& stop, unsigned threads, bool time,
                       bool packets) {
    ReadOptions options = reading(stop, threads, time);
    options.packets = packets;
    return unlocked([&] { return new Self(capture, options); });
  };
  py::class_<Self>(module, "Intake")
      .def(py::init(make), py::keep_alive<1, 2>(), py::keep_alive<1, 3>())
      .def("elements", &next_elements)
      .def("fill", &fill_array)
      .def("calls",
           [](Self& self, const std::vector<std::string>& functions, uint32_t depth, bool inlined) {
             const CallOptions options{functions, depth, inlined};
             return py::bytes(self.use([&](Intake& intake) { return intake.calls(options); }));
           })
      .def("done",
           [](Self& self) {
             const Claim claim(self.busy);
             return self.value.done();
           })
      .def("account", [](Self& self) {
        const Claim claim(self.busy);
        return row(self.value.capture(), self.value.account());
      });
}

py::object element_under(Sole<Cursor>& self, bool context_instead) {
  const Claim claim(self.busy);
  const Cursor& cursor = self.value;
  const Element* element = unlocked([&] { return cursor.element(); });
  const Context context = cursor.context();
  Batch batch = cursor.piece().batch;
  batch.source = cursor.source();
  if (context_instead)
    return row(cursor.capture(), batch, context.space,
               Element(element != nullptr ? element->offset() : 0, context));
  if (element == nullptr) return py::none();
  return row(cursor.capture(), batch, context.space, *element);
}

py::tuple stack_under(Sole<Cursor>& self, size_t most, uint64_t reach) {
  const Backtrace stack = self.use([&](Cursor& at) { return backtrace(at, {most, reach}); });
  py::list frames;
  for (const StackFrame& frame : stack.frames)
    frames.append(
        py::make_tuple(text(frame.function), frame.address, frame.space, frame.exception));
  return py::make_tuple(frames, stack.complete);
}

void bind_cursor(py::module_& module) {
  using Self = Sole<Cursor>;
  const auto make = [](const Capture& capture, uint32_t source, unsigned threads, bool time) {
    if (source >= capture.sources().size()) throw py::index_error("there is no such source");
    const ReadOptions options{.threads = threads, .time = time};
    return unlocked([&] { return new Self(capture, source, options); });
  };
  const auto asking = [](auto method) {
    return [method](Self& self) { return self.use([&](Cursor& at) { return (at.*method)(); }); };
  };
  const auto going = [](bool (Cursor::*method)(uint64_t)) {
    return [method](Self& self, uint64_t to) {
      return self.use([&](Cursor& at) { return (at.*method)(to); });
    };
  };
  py::class_<Self>(module, "Cursor")
      .def(py::init(make), py::keep_alive<1, 2>())
      .def("to_start", asking(&Cursor::to_start))
      .def("to_end", asking(&Cursor::to_end))
      .def("to_number", going(&Cursor::to_number))
      .def("to_time", going(&Cursor::to_time))
      .def("at_end", asking(&Cursor::at_end))
      .def("address", asking(&Cursor::address))
      .def("timestamp", asking(&Cursor::timestamp))
      .def("number", asking(&Cursor::number))
      .def("element", &element_under)
      .def("backtrace", &stack_under)
      .def("move",
           [](Self& self, bool forward, uint64_t count) {
             return self.use([&](Cursor& at) {
               return at.move(forward ? Way::kForward : Way::kBackward, count);
             });
           })
      .def("mark",
           [](Self& self) {
             const Mark mark = self.use([](Cursor& at) { return at.mark(); });
             return py::make_tuple(mark.piece, mark.element, mark.instruction);
           })
      .def("to", [](Self& self, uint64_t piece, uint32_t element, uint32_t instruction) {
        self.use([&](Cursor& at) { at.to({piece, element, instruction}); });
      });
}

template <class Enum>
py::tuple names_through(Enum last) {
  py::list names;
  for (int each = 0; each <= static_cast<int>(last); ++each)
    names.append(text(name(static_cast<Enum>(each))));
  return py::tuple(names);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 sets the signature.
void raise_error(std::exception_ptr thrown) {
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const py::object type = py::module_::import("unspool._errors").attr("Error");
    PyErr_SetObject(type.ptr(), row(error.problem()).ptr());
  }
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  py::register_local_exception_translator(raise_error);
  module.attr("VERSION") = UNSPOOL_VERSION;
  module.attr("ISAS") = names_through(Isa::kUnknown);
  module.attr("INSTRUCTION_KINDS") = names_through(InstructionKind::kTransactionStart);
  module.def("message",
             [](const std::string& place, const std::string& cause, const std::string& remedy) {
               return text(Problem{place, cause, remedy}.message());
             });
  py::class_<Stop>(module, "Stop").def(py::init<>()).def("set", [](Stop& stop) {
    stop.flag = true;
  });
  bind_capture(module);
  bind_intake(module);
  bind_cursor(module);
}

}  // namespace unspool::python
