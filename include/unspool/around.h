// What led to a place in a trace: `decode --around`. See docs/seeking.md.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "unspool/cursor.h"
#include "unspool/listing.h"

namespace [[gnu::visibility("default")]] unspool {

// Where `what` was reached for the `hit`th time: 1 is the first, and -1 the last. `what` is
// "exception", "fault", an address, or a function as CallOptions::functions names them. Sources
// that share a clock are counted together; otherwise each may have a place. None if it never was.
[[nodiscard]] std::vector<Cursor> find_hits(const Capture& capture, const std::string& what,
                                            int64_t hit = -1, const ReadOptions& options = {});

struct Surroundings {
  uint64_t before = 50;  // instructions
  uint64_t after = 10;   // of which the cursor's own is the first
  // Called at the place: before an instruction, or after any other element.
  std::function<void(const Cursor&)> on_arrival;
};

// Lists what surrounds each place. The result is of the faults that were listed.
Account list_around(const std::vector<Cursor>& places, const Surroundings& surroundings,
                    Listing& listing);

// The call stack at a place, for people; or as one line of JSON.
void write_stack_text(const Cursor& place, Sink& sink, bool colour);
void write_stack_jsonl(const Cursor& place, Sink& sink);

}  // namespace unspool
