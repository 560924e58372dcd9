// What a capture holds, and what decoding it lost.
#pragma once

#include "unspool/capture.h"
#include "unspool/sink.h"

namespace [[gnu::visibility("default")]] unspool {

void write_info_text(const Capture& capture, Sink& sink, bool colour = false);
void write_info_json(const Capture& capture, Sink& sink);

// How much was lost, why, where, and the remedy, for the costliest few causes. Nothing if there
// were no faults.
void write_account(const Capture& capture, const Account& account, Sink& sink, bool colour = false);

}  // namespace unspool
