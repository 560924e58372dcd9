// The library's values as tuples, of which the Python code makes its classes.
#pragma once

#include <pybind11/pybind11.h>

#include <functional>
#include <string>
#include <string_view>

#include "unspool/capture.h"
#include "unspool/sink.h"

namespace unspool::python {

// What a writer says.
std::string written(const std::function<void(Sink&)>& write);

// Bytes that are not UTF-8 become U+FFFD, as in the JSON formats.
pybind11::str text(std::string_view bytes);

// The fields of the element's class in _elements.py, after its ElementKind as a number.
pybind11::tuple row(const Capture& capture, const Batch& batch, SpaceId space,
                    const Element& element);
pybind11::tuple row(const Problem& problem);
pybind11::tuple row(const Capture& capture, const Account& account);

}  // namespace unspool::python
