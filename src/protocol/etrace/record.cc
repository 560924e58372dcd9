#include "protocol/etrace/record.h"

#include <algorithm>
#include <utility>

#include "model/fields.h"
#include "protocol/etrace/follower.h"
#include "protocol/etrace/record_token.h"
#include "protocol/etrace/resume.h"
#include "protocol/protocol.h"

namespace unspool::etrace {
namespace {

using Kind = Token::Kind;

constexpr Fault kBadToken{.cause = FaultCause::kBadPacket,
                          .detail = "this part of the recording is damaged"};

struct TokenLister {
  static size_t decode(const Chunk& chunk, Walker& walker) {
    for (size_t done = 0;;) {
      const Token token = Token::read(chunk.bytes.subspan(done));
      if (token.kind == Kind::kCut) return done;
      list(token, chunk.bytes.subspan(done, token.size), chunk.offset(done), walker.output());
      done += token.size;
    }
  }
  static void finish(const Chunk& rest, uint64_t /*offset*/, Walker& walker) {
    if (!rest.bytes.empty()) walker.output().fault(rest.offset(0), {FaultCause::kCutPacket});
  }

  static void list(const Token& token, Bytes bytes, uint64_t offset, Output& output) {
    constexpr std::array kNames = {"CHOICES", "SUCCESSOR", "BLOCK", "", "LEFT", "SYSCALL", "SYNC"};
    constexpr std::array kFields = {"slots", "slot", "id", "", "offset", "number", "latest"};
    if (token.kind == Kind::kPadding) return;
    if (token.kind == Kind::kBad) return output.fault(offset, kBadToken);
    const auto index = static_cast<size_t>(token.kind);
    const auto make = token.kind == Kind::kChoices ? field::outcomes : field::decimal;
    output.resumed(offset);
    output.packet(offset, kNames[index], bytes, std::array{make(kFields[index], token.value)});
  }

  bool operator==(const TokenLister&) const = default;
};

// Blocks whose IDs have been worked out, for Follower::take_ordinary. Finding them is a chain of
// dependent loads, which runs best apart from the look-ups of their runs.
struct Queue {
  static constexpr size_t kCapacity = 256;
  struct Queued {
    uint32_t id;
    uint32_t index;  // of its token in the chunk
  };

  const RecordedBlock* blocks;
  const Chunk& chunk;
  const Queued* next;
  const Queued* end;
  SpaceId space;

  bool peek(uint64_t& from, uint64_t& to) const {
    if (next == end) return false;
    const RecordedBlock& block = blocks[next->id];
    from = block.start;
    to = from + block.size;
    return block.space <= space;
  }
  void pop() { ++next; }
  [[nodiscard]] uint64_t offset() const { return chunk.offset(next->index); }
  static void reported() {}
};

class TokenDecoder {
 public:
  TokenDecoder(const RecordedThread& thread, bool careful)
      : thread_(&thread), follower_(*thread.guest, careful) {}

  size_t decode(const Chunk& chunk, Walker& walker) {
    for (size_t done = 0;;) {
      if (is_following()) done = take_blocks(chunk, done, walker);
      const Token token = Token::read(chunk.bytes.subspan(done));
      if (token.kind == Kind::kCut) return done;
      if (is_following() && token.kind <= Kind::kBlock) continue;
      take_other(token, chunk.offset(done), walker);
      done += token.size;
    }
  }

  void finish(const Chunk& rest, uint64_t offset, Walker& walker) {
    const Ending& ending = thread_->ending;
    if (!rest.bytes.empty()) {
      lose(rest.offset(0), {FaultCause::kCutPacket}, walker);
    } else if (ending.kind == Ending::Kind::kLost) {
      withdraw(walker);
    } else if (ending.kind != Ending::Kind::kBetweenBlocks && is_open() &&
               ending.progress <= block(latest_).size) {
      const uint64_t at = block(latest_).start + ending.progress;
      const uint64_t end = block(latest_).start + block(latest_).size;
      if (!ending.exited || after(at, walker) != end) leave_at(at, walker);
      if (ending.kind == Ending::Kind::kFatal) follower_.abort(ending.signal, offset, walker);
    }
    follower_.finish(offset, walker);
  }

  bool operator==(const TokenDecoder&) const = default;

 private:
  [[nodiscard]] const RecordedBlock& block(uint32_t id) const {
    return (*thread_->blocks)[id < thread_->blocks->size() ? id : 0];
  }
  [[nodiscard]] bool is_following() const { return synced_ && !padded_; }
  // Whether the latest block has yet to be known to have ended.
  [[nodiscard]] bool is_open() const {
    return block(latest_).exists && !left_ && follower_.is_running();
  }

  // The end of the latest block's instruction at `address`.
  [[nodiscard]] uint64_t after(uint64_t address, const Walker& walker) const {
    return address + follower_.size_at(address, block(latest_).start, walker);
  }

  size_t take_blocks(const Chunk& chunk, size_t done, Walker& walker) {
    const RecordedBlock* blocks = thread_->blocks->data();
    std::array<Queue::Queued, Queue::kCapacity> queued;  // NOLINT: filled before it is read
    size_t count = 0;
    // An ID that is no block's ends the queue, so that what follows is not taken for tokens.
    for (uint32_t id = latest_; count + 6 <= queued.size() && (count == 0 || blocks[id].exists);) {
      const Token token = Token::read(chunk.bytes.subspan(done));
      const auto index = static_cast<uint32_t>(done);
      if (token.kind == Kind::kChoices) {
        for (uint32_t choices = token.value; choices != 1; choices >>= 1)
          queued[count++] = {id = blocks[id].successors[choices & 1], index};
      } else if (token.kind == Kind::kSuccessor) {
        queued[count++] = {id = blocks[id].successors[token.value], index};
      } else if (token.kind == Kind::kBlock) {
        queued[count++] = {id = token.value < thread_->blocks->size() ? token.value : 0, index};
      } else {
        break;
      }
      done += token.size;
    }

    Queue queue{blocks, chunk, queued.data(), queued.data() + count, 0};
    while (queue.next != queue.end && synced_) {
      if (!left_ && space_ == follower_.space()) {
        const Queue::Queued* first = queue.next;
        queue.space = space_;
        walker.counting() ? follower_.take_ordinary<true>(queue, walker)
                          : follower_.take_ordinary<false>(queue, walker);
        if (queue.next != first) latest_ = queue.next[-1].id;
        if (queue.next == queue.end) break;
      }
      if (thread_->guest->handlers.contains(blocks[queue.next->id].start) && is_open())
        find_return_address(queue, chunk.offset(done - 1) + 1, walker);
      take_block(queue.next->id, queue.offset(), walker);
      queue.pop();
    }
    return done;
  }

  // The queue's next block is a handler's. The tokens after the queue start at `later`.
  void find_return_address(const Queue& queue, uint64_t later, Walker& walker) {
    std::vector<uint32_t> ids;
    for (const Queue::Queued* each = queue.next; each != queue.end; ++each) ids.push_back(each->id);
    if (const auto found = find_resumption(*thread_, latest_, ids, later, walker))
      found->faulted ? leave_at(found->address, walker) : follower_.arrive(found->address, walker);
  }

  // Whether QEMU ran the instruction at `left` after all, unseen by the plugin: apart, as an access
  // to a device, or as the last of a block whose next one crossed into another page. A machine's
  // interrupt cannot stop a block half way, so one that comes next was raised by such an access.
  [[nodiscard]] bool ran_unseen(uint64_t left, uint64_t end, uint64_t next) const {
    if (end == left || next == left) return false;
    const auto handler = thread_->guest->handlers.find(next);
    if (handler == thread_->guest->handlers.end()) return next == end;
    return thread_->system && handler->second.faults == Handler::Faults::kNever;
  }

  // Firmware gives faults and unexpected interrupts one handler. Only a fault stops a block.
  [[nodiscard]] bool is_default_handler(uint64_t address) const {
    const auto handler = thread_->guest->handlers.find(address);
    return thread_->system && handler != thread_->guest->handlers.end() &&
           handler->second.faults == Handler::Faults::kSometimes;
  }

  void take_block(uint32_t id, uint64_t offset, Walker& walker) {
    const RecordedBlock& next = block(id);
    if (!next.exists) return lose(offset, kBadToken, walker);
    if (const std::optional<uint64_t> left = std::exchange(left_, std::nullopt)) {
      const uint64_t end = after(*left, walker);
      if (ran_unseen(*left, end, next.start)) {
        follower_.take(*left, end, offset, walker);
      } else if (is_default_handler(next.start) && next.start != *left) {
        follower_.fault_to(next.start, offset, walker);
      }
    }
    // A block that QEMU still runs is still in memory, so the newest space holds it too.
    space_ = std::max(space_, next.space);
    follower_.enter(space_, thread_->thread, next.start, offset, walker);
    follower_.take(next.start, next.start + next.size, offset, walker);
    latest_ = id;
  }

  void take_other(const Token& token, uint64_t offset, Walker& walker) {
    if (token.kind == Kind::kSync) {
      space_ = std::max(space_, block(token.value).space);
      synced_ = true;
      padded_ = false;
    } else if (token.kind == Kind::kPadding) {
      padded_ = true;
    } else if (!synced_) {
      if (!walker.output().open_gap) lose(offset, kBadToken, walker);
    } else if (padded_) {
      lose(offset, kBadToken, walker);
    } else if (token.kind == Kind::kLeft && is_open() && token.value <= block(latest_).size) {
      leave_at(block(latest_).start + token.value, walker);
    } else if (token.kind == Kind::kSystemCall) {
      follower_.call_kernel(offset, walker);
      walker.output().event(offset, "system_call", {field::decimal("number", token.value)});
    } else {
      lose(offset, kBadToken, walker);
    }
  }

  void leave_at(uint64_t address, Walker& walker) {
    follower_.cut(address, address == block(latest_).start, walker);
    left_ = address;
  }
  // Nothing says how much of the latest block ran.
  void withdraw(Walker& walker) {
    if (is_open()) leave_at(block(latest_).start, walker);
  }
  void lose(uint64_t offset, const Fault& fault, Walker& walker) {
    withdraw(walker);
    follower_.stop(walker);
    walker.output().fault(offset, fault);
    synced_ = false;
    latest_ = 0;
    left_.reset();
  }

  const RecordedThread* thread_;
  Follower follower_;
  bool synced_ = false;
  // Only a chunk ends in zeros, and the next starts with a sync. Any others stand for lost tokens.
  bool padded_ = false;
  uint32_t latest_ = 0;
  SpaceId space_ = 0;
  std::optional<uint64_t> left_;  // the latest block was left at this instruction
};

class Recorded final : public Protocol {
 public:
  explicit Recorded(RecordedThread thread) : thread_(std::move(thread)) {}

  [[nodiscard]] std::unique_ptr<Decoder> decoder(const DecodeOptions& options) const override {
    if (options.packets) return make_decoder(TokenLister{});
    return make_decoder(TokenDecoder(thread_, options.careful));
  }
  [[nodiscard]] Rules rules() const override { return kRules; }
  [[nodiscard]] std::optional<size_t> find_sync(const Chunk& chunk) const override {
    const size_t at = as_text(chunk.bytes).find(RECORD_SYNC);
    return at != std::string_view::npos ? std::optional(at) : std::nullopt;
  }

 private:
  RecordedThread thread_;
};

}  // namespace

std::shared_ptr<const Protocol> make_record_protocol(RecordedThread thread) {
  return std::make_shared<Recorded>(std::move(thread));
}

}  // namespace unspool::etrace
