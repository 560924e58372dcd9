// Decodes bare trace that the caller hands over in pieces, one trace after another:
//
//   unspool::StreamDecoder decoder({.open = {.protocol = "pt"}});
//   decoder.add_code(0x401000, code);
//   for (const auto& trace : traces) {
//     decoder.feed(trace);
//     decoder.finish();
//     while (const auto batch = decoder.next()) ...
//   }
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "unspool/code.h"
#include "unspool/counts.h"
#include "unspool/error.h"
#include "unspool/options.h"

namespace [[gnu::visibility("default")]] unspool {

class ProtocolSet;

// Copies the code from `address` on, and returns how many bytes that was: 0 or -1 if there is none
// at `address` itself. More than `into` holds is a std::out_of_range. A request stays within one
// page of 4 KiB. Its answers are remembered. It must not use the decoder.
using CodeCallback = std::function<size_t(uint64_t address, std::span<uint8_t> into)>;

struct StreamOptions {
  // It needs `protocol`. Of a selection, only `trace_id` is taken. For a CoreSight protocol without
  // `framing`, nothing is decoded until 64 KiB or the end of the trace have shown what that is.
  OpenOptions open;
  const ProtocolSet* protocols = nullptr;  // the caller's own; read by the constructor alone
  CodeCallback read_code;                  // for where no file and no add_code() has any
  bool time = true;                        // these four as in ReadOptions
  bool packets = false;
  bool targets = false;
  Tuning tuning;
  bool counting = false;  // take_counts() in place of next()
};

// What it has learnt about the code serves every later trace. All traces share one address space,
// which is 0. Use a decoder, and its code(), from one thread at a time.
//
// If the caller's callback or protocol throws, the decoder does a reset(), loses the counts that
// were not taken, and lets the exception through.
class StreamDecoder {
 public:
  // Throws Error.
  explicit StreamDecoder(const StreamOptions& options);
  StreamDecoder(StreamDecoder&&) noexcept;
  StreamDecoder& operator=(StreamDecoder&&) noexcept;
  ~StreamDecoder();

  // Copies the trace's next bytes, which may end anywhere.
  void feed(std::span<const uint8_t> bytes);
  // Ends the trace. The next byte starts another, at offset 0.
  void finish();
  // Abandons the trace, and whatever next() has yet to give.
  void reset();

  // The next elements of what has been fed; nothing when it needs more. Batch::source is the trace
  // ID, or 0 without frames. The Batch is valid until the next call of any member but feed() and
  // finish().
  std::optional<Batch> next();
  // With StreamOptions::counting: what was fed since the last call. It costs by the code that the
  // decoder has seen. Throws Error otherwise.
  Counts take_counts();
  // Of what has been decoded since the start, or since take_counts().
  [[nodiscard]] Account account() const;
  // What was wrong with the latest trace's frames.
  [[nodiscard]] std::span<const Problem> problems() const;

  // Both hold for all that next() has yet to decode, and start the caches afresh.
  // Copies code, over any that was at those addresses. Throws Error.
  void add_code(uint64_t address, std::span<const uint8_t> bytes);
  // The callback would now answer otherwise.
  void code_changed();
  [[nodiscard]] const Code& code() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace unspool
