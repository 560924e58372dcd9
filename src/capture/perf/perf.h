// Recordings of Linux perf and Android simpleperf: a file, or a directory with `data` in it.
#pragma once

#include "capture/container.h"

namespace unspool::perf {

bool recognises(const Input& input, const OpenOptions& options);
void read(const Input& input, const OpenOptions& options, CaptureData& capture);

}  // namespace unspool::perf
