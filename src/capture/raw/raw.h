// Bare trace: bytes that do not describe themselves, so the options and the bytes have to.
#pragma once

#include "capture/container.h"

namespace unspool::raw {

class Setup;

bool recognises(const Input& input, const OpenOptions& options);
void read(const Input& input, const OpenOptions& options, CaptureData& capture);
// The same, with the protocol settled.
void read_with(Setup& setup, const Input& input, const OpenOptions& options, CaptureData& capture);

}  // namespace unspool::raw
