#include "rows.h"

#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>

#include "unspool/summary.h"

namespace unspool::python {
namespace {

namespace py = pybind11;

py::object number_if(bool known, uint64_t value) {
  return known ? py::object(py::int_(value)) : py::none();
}

py::object text_if(bool known, std::string_view value) {
  return known ? py::object(text(value)) : py::none();
}

py::bytes octets(std::span<const uint8_t> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

py::object value_of(const Field& field) {
  if (field.format == FieldFormat::kFlag) return py::bool_(field.value != 0);
  if (field.format == FieldFormat::kLabel && field.label != nullptr) return text(field.label);
  if (field.format != FieldFormat::kOutcomes) return py::int_(field.value);
  std::string letters;
  for (uint64_t bits = field.value; bits > 1; bits >>= 1) letters += (bits & 1) != 0 ? 'T' : 'N';
  return text(letters);
}

py::dict by_name(std::span<const Field> fields) {
  py::dict result;
  for (const Field& field : fields) result[field.name] = value_of(field);
  return result;
}

}  // namespace

std::string written(const std::function<void(Sink&)>& write) {
  std::string result;
  Sink sink([&](std::string_view bytes) { result += bytes; });
  write(sink);
  sink.flush();
  return result;
}

py::str text(std::string_view bytes) {
  PyObject* result =
      PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "replace");
  if (result == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::str>(result);
}

py::tuple row(const Capture& capture, const Batch& batch, SpaceId space, const Element& element) {
  const auto with = [&](const auto&... values) {
    return py::make_tuple(static_cast<int>(element.kind()), batch.source, element.offset(),
                          values...);
  };
  switch (element.kind()) {
    case ElementKind::kRange: {
      const Range& v = element.range();
      return with(v.start, v.end, v.count, text(name(v.isa)), text(name(v.last)), v.last_size,
                  v.conditional, v.taken, v.no_path, v.sample, space);
    }
    case ElementKind::kContext: {
      const Context& v = element.context();
      const auto id = [&](int32_t Thread::* member) {
        return v.thread != 0 ? py::object(py::int_(capture.thread(v.thread).*member)) : py::none();
      };
      return with(number_if(v.has_exception_level, v.exception_level),
                  text_if(v.security != Security::kUnknown, name(v.security)),
                  number_if(v.width != 0, v.width), number_if(v.has_context_id, v.context_id),
                  number_if(v.has_vmid, v.vmid), v.thumb, id(&Thread::pid), id(&Thread::tid),
                  text_if(v.thread != 0, v.thread != 0 ? capture.thread(v.thread).name : ""),
                  v.space);
    }
    case ElementKind::kException: {
      const Exception& v = element.exception();
      return with(number_if(v.has_number, v.number),
                  v.name != nullptr ? py::object(text(v.name)) : py::none(),
                  number_if(v.has_return_address, v.return_address), v.tail_chained, v.data_marker,
                  v.at_branch_target);
    }
    case ElementKind::kExceptionReturn: {
      const ExceptionReturn& v = element.exception_return();
      return with(number_if(v.has_number, v.number));
    }
    case ElementKind::kTime: {
      const Time& v = element.time();
      return with(text(name(v.kind)), number_if(v.kind == TimeKind::kTimestamp, v.value),
                  number_if(v.kind == TimeKind::kFrequency && v.value != 0, v.value),
                  number_if(v.has_cycles, v.cycles), v.frequency_changed, v.estimated, v.attached);
    }
    case ElementKind::kBoundary: {
      const Boundary& v = element.boundary();
      return with(text(name(v.kind)), text(name(v.reason)), number_if(v.has_address, v.address));
    }
    case ElementKind::kTransaction:
      return with(text(name(element.transaction().kind)));
    case ElementKind::kData: {
      const Data& v = element.data();
      return with(text(name(v.direction)), number_if(v.has_address, v.address),
                  number_if(v.has_value, v.value), number_if(v.size != 0, v.size),
                  number_if(v.has_instruction, v.instruction), v.failed);
    }
    case ElementKind::kMessage: {
      const Message& v = element.message();
      return with(number_if(v.has_master, v.master), v.channel, number_if(v.bits != 0, v.payload),
                  number_if(v.bits != 0, v.bits), octets(batch.bytes(v.text)), v.marked);
    }
    case ElementKind::kEvent: {
      const Event& v = element.event();
      return with(text(v.name), text(batch.text(v.text)), by_name(batch.fields(v.fields)));
    }
    case ElementKind::kCustom:
      return with(element.custom().type, octets(batch.bytes(element.custom().payload)));
    case ElementKind::kFault: {
      const Fault& v = element.fault();
      return with(text(name(v.cause)), number_if(v.has_address, v.address), text(explain(v)),
                  text(remedy(v.cause)), v.space);
    }
    case ElementKind::kPacket: {
      const Packet& v = element.packet();
      return with(text(v.name), octets(batch.bytes(v.bytes)), by_name(batch.fields(v.fields)));
    }
  }
  throw std::logic_error("an element of no known kind");
}

py::tuple row(const Problem& problem) {
  return py::make_tuple(text(problem.place), text(problem.cause), text(problem.remedy));
}

py::tuple row(const Capture& capture, const Account& account) {
  const std::string words = written([&](Sink& sink) { write_account(capture, account, sink); });
  return py::make_tuple(account.faults, account.lost_bytes, text(words));
}

}  // namespace unspool::python
