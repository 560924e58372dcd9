#pragma once

#include <cstddef>
#include <cstdint>
#include <tuple>
#include <vector>

#include "analysis/calls/functions.h"
#include "unspool/element.h"
#include "unspool/source.h"

namespace unspool {

// How a frame came to be on the stack.
enum class Entered : uint8_t {
  kCall,
  kTailCall,   // by a jump, in place of the frame that made it
  kInlined,    // part of the nearest frame below that is not
  kException,  // a FunctionKind::kException; its handler, if that is traced, is the next frame
  kHandler,    // by an exception, a signal, or a call from code that is not traced
  kUnseen,     // it was running when the trace came upon it
};

enum class Left : uint8_t {
  kReturned,
  kTailCall,
  kUnwound,    // passed over by longjmp or a thrown exception, or ended out of sight
  kSuspended,  // its stack was switched away from, or lost track of
  kEndOfTrace,
};

struct Frame {
  static constexpr uint64_t kNoReturn = UINT64_MAX;

  FunctionId function;
  Entered entered;
  bool resumed = false;     // back on the stack after Left::kSuspended
  Role role = Role::kNone;  // of its function, or of one that it replaced
  bool away : 1 = false;    // it went on in code that is missing, or not traced
  bool adrift : 1 = false;  // it made an indirect jump in code with no symbols: to any frame
  uint64_t return_address = kNoReturn;    // in the frame below
  uint64_t first_instruction = 0;         // Track::instructions when it was entered or resumed
  FunctionId replaced = Site::kNoSymbol;  // what a kTailCall took the place of
  uint64_t landing = kNoReturn;           // where its latest setjmp returned

  // The symbol that called it, which saves a look-up when it returns. It may be left empty.
  struct {
    uint64_t start = 0;
    uint32_t size = 0;
    SpaceId space = 0;
  } caller;
};

// One thread of execution: a thread where those are known, or else a source and a context ID.
struct Track {
  uint32_t index = 0;         // dense, in order of first appearance
  uint32_t source = 0;        // that it last ran on
  Context context{};          // the latest; only `space` and `thread` are set if the trace has none
  uint64_t instructions = 0;  // so far
  std::vector<Frame> frames;  // the outermost first
  uint64_t source_lead = 0;   // position() less `instructions`, modulo 2^64
  uint64_t offset = 0;        // of the element that the observer is hearing of

  // The instructions that its source has run so far, on any track.
  [[nodiscard]] uint64_t position() const { return instructions + source_lead; }
};

// What tells one thread of execution from another: a thread ID with no source, or else a source
// with its context ID and VMID.
using TrackKey = std::tuple<int64_t, uint64_t, uint32_t>;

// Threads and context IDs past this many share a track for each source.
inline constexpr size_t kMaxTracks = 1 << 16;

// Of a source that has no context ID, or that has too many.
[[nodiscard]] inline TrackKey source_key(uint32_t source) { return {source, 0, 0}; }

// `known` has the keys so far, and `thread` is that of `context`.
template <typename Map>
[[nodiscard]] TrackKey track_key(const Map& known, uint32_t source, const Context& context,
                                 const Thread& thread) {
  // Every core has an idle thread of its own, and they all have ID 0.
  const TrackKey key = thread.tid > 0
                           ? TrackKey{-1, thread.tid, 0}
                           : TrackKey{source, context.has_context_id ? context.context_id : 0,
                                      context.has_vmid ? context.vmid : 0};
  return known.size() < kMaxTracks || known.contains(key) ? key : source_key(source);
}

// Whether code that was to be traced may have run unseen there.
[[nodiscard]] inline bool may_hide_code(const Boundary& boundary) {
  return boundary.reason != BoundaryReason::kFilter && boundary.reason != BoundaryReason::kDebug;
}

// Hears of calls and returns in the order of the trace. Between two calls that name a track, its
// instructions ran in its innermost frame.
class CallObserver {
 public:
  virtual ~CallObserver() = default;

  // The frame is track.frames.back() in both.
  virtual void enter(const Track& track) = 0;
  virtual void leave(const Track& track, Left how) = 0;
  // Every element but a range. A Context comes with the track that it switches to.
  virtual void element(const Track& /*track*/, const Batch& /*batch*/, const Element& /*element*/) {
  }
  // The track runs on its source from now on. It may have done so already.
  virtual void attached(const Track& /*track*/) {}
  // The next `count` instructions ran in frames that are not known.
  virtual void pathless(const Track& /*track*/, uint32_t /*count*/) {}
  // Instructions are missing from here that the trace was to hold.
  virtual void losing(const Track& /*track*/) {}
};

}  // namespace unspool
