#include "protocol/ttrace/ttrace.h"

#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "model/fields.h"
#include "protocol/protocol.h"
#include "protocol/ttrace/brackets.h"
#include "protocol/ttrace/scanner.h"
#include "protocol/ttrace/sync.h"

namespace unspool::ttrace {
namespace {

const char* item_name(const Header& header) {
  const char* name = header.is_padding() ? "PADDING" : token_name(header);
  return name != nullptr ? name : "ITEM";
}

Field single_value(const Header& header, uint64_t value) {
  constexpr unsigned kMkSyncGroup = 4;
  switch (header.item_class()) {
    case Class::kCcb:
      return field::hex("ccb_offset", value);
    case Class::kDevVAddr:
      return field::hex("address", value);
    case Class::kFrameNum:
      return field::decimal("frame", value);
    default:
      const bool is_clock = header.group() == kMkSyncGroup && header.token() != 0;
      return is_clock ? field::decimal("value", value) : field::hex("value", value);
  }
}

// Of any payload but SYNC. Returns, as text, what does not fit in a field.
std::string describe_payload(const Header& header, Bytes payload, std::vector<Field>& fields) {
  if (payload.empty()) return {};
  const bool is_number = header.type() <= kLastNumberType;
  if (is_number && header.count() == 1) {
    fields.push_back(single_value(header, load_all(payload)));
    return {};
  }
  fields.push_back(field::decimal("type", header.type()));
  fields.push_back(field::decimal("count", header.count()));
  if (!is_number) return absl::BytesToHexString({as_text(payload).data(), payload.size()});
  std::string text;
  const size_t size = size_t{1} << header.type();
  for (size_t at = 0; at < payload.size(); at += size)
    text += fmt::format("{}{:#x}", at == 0 ? "" : " ", load_all(payload.subspan(at, size)));
  return text;
}

Bytes sync_payload(const Header& header, Bytes payload, size_t index) {
  const size_t size = payload.size() / header.count();
  return payload.subspan(index * size, size);
}

void list(const Header& header, Bytes item, uint64_t offset, Output& output) {
  if (header.is_padding()) return output.packet(offset, item_name(header), item);
  const Bytes payload = item.subspan(sizeof header, header.payload_size());
  std::vector<Field> fields = naming_fields(header);
  fields.push_back(field::decimal("time", header.time));
  if (header.type() == kSyncType) {
    SyncRecord::parse(sync_payload(header, payload, 0)).describe(fields);
  } else {
    describe_payload(header, payload, fields);
  }
  output.packet(offset, item_name(header), item, fields);
}

class State {
 public:
  State(const std::vector<Turn>& turns, const DecodeOptions& options)
      : turns_(&turns), options_(options), thread_(turns.empty() ? 0 : turns.front().thread) {}

  size_t decode(const Chunk& chunk, Walker& walker) { return scan(chunk, false, walker.output()); }

  void finish(const Chunk& rest, uint64_t end, Walker& walker) {
    Output& output = walker.output();
    const size_t done = scan(rest, true, output);
    if (done < rest.bytes.size() && !scanner_.lost())
      output.fault(rest.offset(done), {FaultCause::kCutPacket});
    take_turns(end, output);
    for (const uint32_t thread : brackets_.threads()) {
      switch_to(thread, end, output);
      brackets_.abandon({end, 0, thread}, output);
    }
    objects_.finish(end, [&](uint32_t thread) { switch_to(thread, end, output); }, output);
  }

  bool operator==(const State&) const = default;

 private:
  size_t scan(const Chunk& chunk, bool last, Output& output) {
    size_t at = 0;
    while (at < chunk.bytes.size()) {
      const bool was_lost = scanner_.lost();
      const Scanner::Step step = scanner_.next(chunk.bytes.subspan(at), last);
      if (step.found == Scanner::Found::kTooLittle) break;
      const uint64_t offset = chunk.offset(at);
      if (step.found == Scanner::Found::kItem) {
        output.resumed(offset);
        take_turns(offset, output);
        take(chunk.bytes.subspan(at, step.size), offset, output);
      } else if (!was_lost) {
        lose({.cause = FaultCause::kBadPacket, .detail = "not a Timed Trace item"}, offset, output);
      }
      at += step.size;
    }
    return at;
  }

  void lose(const Fault& fault, uint64_t offset, Output& output) {
    brackets_.abandon({offset, time_.value_or(0), thread_}, output);
    output.fault(offset, fault);
  }

  void switch_to(uint32_t thread, uint64_t offset, Output& output) {
    if (std::exchange(thread_, thread) == thread || options_.packets) return;
    output.add(
        offset,
        Context{.context_id = pids_[thread], .thread = thread, .has_context_id = thread != 0});
  }

  void take_turns(uint64_t offset, Output& output) {
    for (; turn_ < turns_->size() && (*turns_)[turn_].offset <= offset; ++turn_) {
      const Turn& turn = (*turns_)[turn_];
      pids_[turn.thread] = turn.pid;
      switch_to(turn.thread, offset, output);
      if (!turn.lost) continue;
      lose({.cause = FaultCause::kLostData, .detail = "items are missing from the dump"}, offset,
           output);
      output.resumed(offset);
    }
  }

  // The timestamp wraps every 71 minutes. It is read without a lock, so it can also step back.
  void set_time(uint32_t low, uint64_t offset, Output& output) {
    constexpr uint32_t kMostBack = 10'000'000;
    uint64_t now = low;
    if (time_) {
      const uint32_t back = static_cast<uint32_t>(*time_) - low;
      now = back <= kMostBack && back <= *time_ ? *time_ - back : *time_ + (0U - back);
    }
    if (std::exchange(time_, now) != now && options_.time)
      output.add(offset, Time{.value = now, .kind = TimeKind::kTimestamp});
  }

  void take(Bytes item, uint64_t offset, Output& output) {
    const auto header = load<Header>(item.data());
    if (options_.packets) return list(header, item, offset, output);
    if (header.is_padding()) return;
    set_time(header.time, offset, output);

    const Bytes payload = item.subspan(sizeof header, header.payload_size());
    const bool is_sync = header.type() == kSyncType;
    for (size_t i = 0; i < (is_sync ? header.count() : 1); ++i) {
      std::vector<Field> fields = naming_fields(header);
      std::string text;
      if (is_sync) {
        const SyncRecord record = SyncRecord::parse(sync_payload(header, payload, i));
        record.describe(fields);
        objects_.take(record, header, thread_, offset, fields, output);
      } else {
        text = describe_payload(header, payload, fields);
      }
      if (i == 0) brackets_.take(header, {offset, *time_, thread_}, fields, output);
      output.add(offset,
                 Event{item_name(header), output.store(fields), output.store(as_bytes(text))});
    }
  }

  const std::vector<Turn>* turns_;
  DecodeOptions options_;
  uint32_t thread_;
  std::map<uint32_t, uint32_t> pids_;  // by thread
  size_t turn_ = 0;                    // the next
  Scanner scanner_;
  std::optional<uint64_t> time_;
  Brackets brackets_;
  SyncObjects objects_;
};

// It has no sync points, since nothing restates what is open. A dump is a few KiB a process.
class TimedTrace final : public Protocol {
 public:
  explicit TimedTrace(std::vector<Turn> turns) : turns_(std::move(turns)) {}

  [[nodiscard]] std::unique_ptr<Decoder> decoder(const DecodeOptions& options) const override {
    return make_decoder(State(turns_, options));
  }

 private:
  std::vector<Turn> turns_;
};

}  // namespace

std::shared_ptr<const Protocol> make_merged(std::vector<Turn> turns) {
  return std::make_shared<TimedTrace>(std::move(turns));
}

std::shared_ptr<const Protocol> make_protocol(const Settings& /*settings*/,
                                              std::shared_ptr<const Sideband> /*sideband*/) {
  return make_merged({});
}

}  // namespace unspool::ttrace
