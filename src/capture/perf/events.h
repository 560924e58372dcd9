// What a recording's records say, gathered as plain values.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "capture/perf/header.h"
#include "capture/system/clock.h"
#include "capture/system/history.h"

namespace unspool::perf {

// Something that changes a History. There may be millions, so the larger parts lie beside them.
struct Change {
  enum class Kind : uint8_t {
    kMap,  // `detail` is an index into Events::maps, as it is for the next two
    kMapKernel,
    kKernelSymbol,
    kJitCode,  // into JitCode::mappings
    kPoke,     // into Events::pokes
    kName,     // into Events::names, as it is for kExec
    kExec,
    kFork,
    kAlreadyForked,  // a process that was there before the recording, with memory of its own
    kSwitchIn,
    kSwitchOut,
  };

  uint64_t time = 0;
  Kind kind{};
  int32_t cpu = -1;
  TaskId task;
  TaskId parent;
  uint32_t detail = 0;
};

struct Map {
  uint64_t start = 0;
  uint64_t size = 0;
  uint64_t offset = 0;
  std::string name;
  std::string build_id;
};

// A patch to the kernel's code. Its old bytes and then its new ones are in Events::poked_bytes.
struct Poke {
  uint64_t address = 0;
  uint64_t offset = 0;
  uint16_t old_size = 0;
  uint16_t new_size = 0;
};

// The kernel's note that the trace unit has stopped, or filled a part of its buffer.
struct AuxRecord {
  uint64_t offset = 0;  // counts all that was ever written to the buffer
  uint64_t size = 0;
  uint64_t flags = 0;
  uint64_t time = 0;
  int32_t cpu = -1;
  TaskId task;
};

// Bytes that the recorder copied out of a buffer.
struct AuxPiece {
  uint64_t offset = 0;
  Buffer bytes;
  uint64_t reference = 0;  // on x86, the TSC when it was copied
  bool cut = false;
};

// One AUX buffer: a CPU's, or else a thread's.
struct AuxBuffer {
  int32_t cpu = -1;
  int32_t tid = -1;  // for a CPU's buffer, -1 if it traces every task
  std::vector<AuxPiece> pieces;
  std::vector<AuxRecord> records;

  [[nodiscard]] std::string name() const;
};

// The kernel's note that it has started to trace a task.
struct Start {
  uint64_t time = 0;
  int32_t cpu = -1;
  TaskId task;
};

class Events {
 public:
  static constexpr size_t kMaxBuffers = 1 << 16;

  explicit Events(const Header& header) : header_(header) {}

  // `cpu` overrides what the record says.
  void add(const Record& record, std::optional<int32_t> cpu = std::nullopt);
  // After the last record: puts all in time order, and each AUX record with its buffer.
  void finish();

  // If false, each `time` here only numbers the records.
  bool timed = true;
  std::vector<Change> changes;
  std::vector<Map> maps;
  std::vector<std::string> names;
  std::vector<Poke> pokes;
  std::vector<uint8_t> poked_bytes;

  std::vector<uint8_t> auxtrace_info;
  std::optional<ClockConversion> clock;
  std::map<std::pair<int32_t, int32_t>, AuxBuffer> buffers;  // by {cpu, -1} or {-1, tid}
  std::map<int32_t, uint64_t> hardware_ids;                  // by CPU
  std::vector<Start> starts;
  uint64_t lost_records = 0;

 private:
  struct SampleId {
    TaskId task;
    uint64_t time = 0;
    int32_t cpu = -1;
  };

  SampleId take_sample_id(Bytes& body);
  void add_from_kernel(const Record& record, std::optional<int32_t> cpu);
  void add_map(const Record& record, Fields fields, Change change);
  void add_switch(const Record& record, Fields fields, Change change);
  void add_piece(const Record& record);
  AuxBuffer* buffer_for(int32_t cpu, int32_t tid);

  const Header& header_;
  uint64_t count_ = 0;
  std::vector<AuxRecord> aux_records_;
};

void report_lost_records(const Events& events, const std::string& place,
                         std::vector<Problem>& problems);

}  // namespace unspool::perf
