#include "capture/perf/replay.h"

#include <absl/container/flat_hash_set.h>

#include "capture/perf/jit.h"
#include "capture/perf/kernel.h"

namespace unspool::perf {
namespace {

class Replay {
 public:
  Replay(const Header& header, Events& events, const std::filesystem::path& directory,
         ImageFinder& finder, CaptureData& capture)
      : header_(header),
        events_(events),
        finder_(finder),
        code_(capture.code),
        history_(std::make_shared<History>(capture)),
        kernel_(directory, finder, capture),
        jit_(finder, capture) {}

  std::shared_ptr<History> run() {
    jit_.expand(events_, events_.clock,
                !header_.attributes.empty() && header_.attributes[0].has(Attribute::kUseClockId));
    // Modules lie within the range that is recorded for the kernel proper, so that comes first.
    for (const Change& change : events_.changes)
      if (is_kernel_proper(change)) map_kernel(change);
    for (const Change& change : events_.changes) {
      if (change.kind == Change::Kind::kPoke && !watching_) watch_threads();
      if (!is_kernel_proper(change)) apply(change);
    }
    watch_threads();
    return history_;
  }

 private:
  [[nodiscard]] bool is_kernel_proper(const Change& change) const {
    return change.kind == Change::Kind::kMapKernel &&
           Kernel::is_kernel_proper(events_.maps[change.detail]);
  }

  // Not sooner, as a thread's first record also says which process it is in.
  void watch_threads() {
    for (const auto& [key, buffer] : events_.buffers) {
      if (buffer.cpu < 0) history_->mention({.tid = buffer.tid}, !watching_);
      for (const AuxRecord& record : buffer.records)
        if (!history_->knows(record.task.tid)) history_->mention(record.task);
    }
    watching_ = true;
  }

  [[nodiscard]] std::string build_id(const Map& map) const {
    if (!map.build_id.empty()) return map.build_id;
    const auto known = header_.build_ids.find(
        Kernel::is_kernel_proper(map) ? std::string(Kernel::kName) : map.name);
    return known != header_.build_ids.end() ? known->second : "";
  }

  [[nodiscard]] bool is_initial(const Change& change) const {
    return change.time == 0 ||
           (!events_.timed && (events_.starts.empty() || change.time < events_.starts[0].time));
  }

  void map_kernel(const Change& change) {
    const Map& map = events_.maps[change.detail];
    const bool initial = is_initial(change) || is_kernel_proper(change);
    for (const MappingInfo& mapping : change.kind == Change::Kind::kKernelSymbol
                                          ? kernel_.symbol_mappings(map, initial)
                                          : kernel_.mappings(map, build_id(map), initial))
      history_->map_kernel(initial ? 0 : change.time, mapping);
  }

  void map_user(const Change& change) {
    const Map& map = events_.maps[change.detail];
    for (const MappingInfo& mapping : JitCode::is_anonymous(map)
                                          ? jit_.anonymous_mappings(change.task.pid, map)
                                          : finder_.mappings(finder_.find(map.name, build_id(map)),
                                                             map.start, map.size, map.offset))
      history_->map(change.time, change.task, mapping);
  }

  void poke(const Change& change) {
    if (!poke_image_) {
      poke_image_ = code_.add_image({std::string(Kernel::kName), "the recording's text pokes"},
                                    Buffer(std::move(events_.poked_bytes)));
      code_.name_after(*poke_image_, history_->kernel_space());
    }
    // The first poke at an address says what was there, which the kernel's image may not.
    const Poke& poke = events_.pokes[change.detail];
    for (uint64_t i = 0; i < std::max(poke.old_size, poke.new_size); ++i) {
      const uint64_t address = poke.address + i;
      if (poked_.insert(address).second && i < poke.old_size && address != UINT64_MAX)
        history_->restore_kernel({address, address + 1, poke.offset + i, *poke_image_});
    }
    if (poke.new_size == 0) return;
    history_->patch_kernel(change.time, {poke.address, poke.address + poke.new_size,
                                         poke.offset + poke.old_size, *poke_image_});
  }

  void apply(const Change& change) {
    const auto cpu = static_cast<uint32_t>(change.cpu);
    switch (change.kind) {
      case Change::Kind::kMap:
        return map_user(change);
      case Change::Kind::kMapKernel:
      case Change::Kind::kKernelSymbol:
        return map_kernel(change);
      case Change::Kind::kJitCode:
        return history_->map(change.time, change.task, jit_.mappings[change.detail]);
      case Change::Kind::kPoke:
        return poke(change);
      case Change::Kind::kName:
        return history_->name(change.time, change.task, events_.names[change.detail]);
      case Change::Kind::kExec:
        return history_->exec(change.time, change.task, events_.names[change.detail]);
      case Change::Kind::kFork:
      case Change::Kind::kAlreadyForked:
        return history_->fork(change.time, change.task, change.parent,
                              change.kind == Change::Kind::kFork);
      case Change::Kind::kSwitchIn:
        return change.cpu < 0 ? history_->mention(change.task)
                              : history_->switch_in(change.time, cpu, change.task);
      case Change::Kind::kSwitchOut:
        return history_->switch_out(change.time, cpu, change.task);
    }
  }

  const Header& header_;
  Events& events_;
  ImageFinder& finder_;
  CodeMap& code_;
  std::shared_ptr<History> history_;
  Kernel kernel_;
  JitCode jit_;
  bool watching_ = false;
  std::optional<uint32_t> poke_image_;
  absl::flat_hash_set<uint64_t> poked_;
};

}  // namespace

std::shared_ptr<History> replay(const Header& header, Events& events,
                                const std::filesystem::path& directory, ImageFinder& finder,
                                CaptureData& capture) {
  return Replay(header, events, directory, finder, capture).run();
}

}  // namespace unspool::perf
