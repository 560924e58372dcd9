#include "protocol/etrace/log.h"

#include <algorithm>
#include <array>

#include "model/fields.h"
#include "protocol/etrace/follower.h"
#include "protocol/etrace/lines.h"

namespace unspool::etrace {
namespace {

// Removes `marker` and all before it, which may be a time or the guest's own output.
bool take_through(std::string_view& line, std::string_view marker) {
  const size_t at = line.find(marker);
  if (at != std::string_view::npos) line.remove_prefix(at + marker.size());
  return at != std::string_view::npos;
}

struct LogConfig {
  std::shared_ptr<const Guest> guest;
  std::shared_ptr<const LogIndex> index;
  uint64_t cpu;
};

class LogSink {
 public:
  LogSink(const LogConfig& config, const DecodeOptions& options)
      : config_(&config), lists_(options.packets), follower_(*config.guest, options.careful) {}

  void line(std::string_view text, uint64_t offset, Walker& walker) {
    const LogLine line = LogLine::parse(text);
    if (line.kind == LogLine::Kind::kTrace && line.cpu == config_->cpu) {
      start(line, offset, walker);
    } else if (line.kind == LogLine::Kind::kTrace && held_) {
      held_->is_latest = false;
    } else if (line.kind == LogLine::Kind::kRewound && held_ && held_->is_latest &&
               held_->start <= line.pc && line.pc < held_->end) {
      // With -icount, an access to a device ends its block, and is run again as one of its own.
      held_->end = line.pc;
      if (lists_)
        walker.output().packet(offset, "REWOUND", {}, std::array{field::hex("end", line.pc)});
      release(walker);
    } else if (line.kind == LogLine::Kind::kStopped && held_ && held_->host == line.host) {
      held_->end = held_->start;
      if (lists_)
        walker.output().packet(offset, "STOPPED", {}, std::array{field::hex("start", line.pc)});
      release(walker);
    } else if (line.kind == LogLine::Kind::kDamaged) {
      stop(walker);
      if (config_->cpu != config_->index->first_cpu) return;
      walker.output().fault(offset, {.cause = FaultCause::kBadPacket,
                                     .detail = "this Trace line is cut short or damaged"});
    }
  }

  void finish(uint64_t offset, Walker& walker) {
    release(walker);
    if (!lists_) follower_.finish(offset, walker);
  }

  bool operator==(const LogSink&) const = default;

 private:
  // It has run, unless a line that follows says otherwise.
  struct Held {
    uint64_t host;
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    bool is_latest = true;  // of all CPUs' blocks

    bool operator==(const Held&) const = default;
  };

  void start(const LogLine& line, uint64_t offset, Walker& walker) {
    Output& output = walker.output();
    if (held_ && !lists_ && !config_->guest->handlers.empty()) withdraw_if_faulted(line.pc, walker);
    release(walker);
    const LogIndex::Extent* extent = find(line, offset);
    if (config_->index->chained && !lists_) {
      if (!output.open_gap) output.fault(offset, kChained);
    } else if (extent == nullptr) {
      if (!lists_) follower_.take(line.pc, line.pc, offset, walker);
      stop(walker);
      output.fault(offset, {.cause = FaultCause::kLostData,
                            .detail = "the log has no IN: listing of this block, and so not its "
                                      "end (-d in_asm must be on from the start)"});
    } else {
      held_ = {line.host, extent->start, extent->end, offset};
      if (!lists_) return;
      output.resumed(offset);
      output.packet(offset, "TRACE", {},
                    std::array{field::decimal("unit", line.cpu), field::hex("start", line.pc),
                               field::hex("end", extent->end), field::hex("host", line.host)});
    }
  }

  void withdraw_if_faulted(uint64_t next, Walker& walker) {
    const Held block = *held_;
    const SpaceId space = config_->guest->space(block.offset);
    if (!follower_.was_cut_short(space, block.start, block.end, next, walker)) return;
    held_->end = block.start;
    stop(walker);
    walker.output().fault(block.offset,
                          {FaultCause::kLostData, true, space, block.start,
                           "this block ended in a fault, and the log does not say how much of it "
                           "ran (`unspool record` does)"});
    follower_.fault_to(next, block.offset, walker);
  }

  [[nodiscard]] const LogIndex::Extent* find(const LogLine& line, uint64_t offset) const {
    const auto found = config_->index->extents.find(line.host);
    if (found == config_->index->extents.end()) return nullptr;
    const auto next = std::ranges::upper_bound(found->second, offset, {}, &LogIndex::Extent::since);
    return next != found->second.begin() && next[-1].start == line.pc ? &next[-1] : nullptr;
  }

  void release(Walker& walker) {
    if (held_ && !lists_) {
      follower_.enter(config_->guest->space(held_->offset), 0, held_->start, held_->offset, walker);
      follower_.take(held_->start, held_->end, held_->offset, walker);
    }
    held_.reset();
  }

  void stop(Walker& walker) {
    release(walker);
    follower_.stop(walker);
  }

  const LogConfig* config_;
  bool lists_;
  Follower follower_;
  std::optional<Held> held_;
};

class Log final : public Protocol {
 public:
  explicit Log(LogConfig config) : config_(std::move(config)) {}

  [[nodiscard]] std::unique_ptr<Decoder> decoder(const DecodeOptions& options) const override {
    return make_decoder(LineReader(LogSink(config_, options)));
  }
  [[nodiscard]] Rules rules() const override { return kRules; }
  [[nodiscard]] std::optional<size_t> find_sync(const Chunk& chunk) const override {
    return find_line(chunk);
  }

 private:
  LogConfig config_;
};

}  // namespace

LogLine LogLine::parse(std::string_view line) {
  LogLine result;
  if (std::string_view rest = line;
      take_through(rest, "Trace ") && take_number(rest, result.cpu, 10) && take(rest, ": ")) {
    uint64_t cs_base = 0;
    const bool whole = take_number(rest, result.host) && take(rest, " [") &&
                       take_number(rest, cs_base) && take(rest, "/") &&
                       take_number(rest, result.pc) && take(rest, "/");
    result.kind = whole ? Kind::kTrace : Kind::kDamaged;
  } else if (take_through(line, "Stopped execution of TB chain before ") &&
             take_number(line, result.host) && take(line, " [") && take_number(line, result.pc)) {
    result.kind = Kind::kStopped;
  } else if (take_through(line, "rewound execution of TB to ") && take_number(line, result.pc)) {
    result.kind = Kind::kRewound;
  }
  return result;
}

std::shared_ptr<const Protocol> make_log_protocol(std::shared_ptr<const Guest> guest,
                                                  std::shared_ptr<const LogIndex> index,
                                                  uint64_t cpu) {
  return std::make_shared<Log>(LogConfig{std::move(guest), std::move(index), cpu});
}

}  // namespace unspool::etrace
