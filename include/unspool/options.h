#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "unspool/tuning.h"

namespace [[gnu::visibility("default")]] unspool {

struct ImageOption {
  std::string path;
  // Of an ELF file: where its lowest segment was loaded, if not where it was linked for.
  std::optional<uint64_t> address;
};

// Seconds, or ticks for a source whose SourceInfo::ticks_per_second is unknown.
struct TimePoint {
  uint64_t whole = 0;
  uint32_t billionths = 0;
};

struct TimeSpan {
  TimePoint start;
  TimePoint end{UINT64_MAX};  // inclusive
};

// Instructions by their numbers, which count from 0 through what the rest of a Selection admits.
struct InstructionSpan {
  uint64_t from = 0;
  uint64_t to = UINT64_MAX;  // exclusive
};

// Which sources to keep, and which parts of them. What is left unset admits all.
struct Selection {
  std::optional<std::string> buffer;
  std::optional<uint32_t> trace_id;
  std::optional<uint32_t> cpu;
  std::optional<int32_t> pid;
  std::optional<int32_t> tid;
  std::optional<TimeSpan> time;
  std::optional<InstructionSpan> instructions;
  std::optional<uint64_t> last;  // so many instructions at the end
};

struct OpenOptions {
  std::vector<ImageOption> elfs;
  std::vector<ImageOption> raws;
  std::string symfs;  // a directory that stands for the traced machine's root
  Selection selection;

  // For bare bytes, which do not describe themselves.
  std::string protocol;
  std::string framing;                          // empty: found from the bytes
  std::map<std::string, std::string> settings;  // registers and the like, by name

  // For a pipe or a socket. With `live`, bare trace is decoded as it arrives, and can be read only
  // once; without, and for any other container, opening first reads the input to its end.
  bool live = false;
  // Setting it ends the input as if the sender had. A signal handler or another thread may do so.
  // It must outlive the Capture and its Reader.
  const std::atomic<bool>* stop = nullptr;
};

// How the elements of several sources are interleaved.
enum class Order : uint8_t {
  kNatural,  // by time where the sources share a clock, else by source
  kBySource,
  kByOffset,  // as the packets lie in their buffer
  kByTime,
};

struct ReadOptions {
  unsigned threads = 0;  // 0: the cores that this process may use
  Order order = Order::kNatural;
  bool time = true;      // false: no Time elements, and no work to reconstruct them
  bool packets = false;  // Packet and Fault elements in place of what ran
  bool targets = false;  // when counting: Counts::targets too
  // Called on the reading thread with the bytes done and the bytes in all.
  std::function<void(uint64_t, uint64_t)> progress;
  Tuning tuning;
  // Called when a live capture has handed out all that has arrived: the time to flush output.
  std::function<void()> before_waiting;
};

}  // namespace unspool
