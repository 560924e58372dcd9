#include "protocol/custom/custom.h"

#include <stdexcept>

#include "protocol/protocol.h"

namespace unspool {
namespace {

// A decoder that waits for more than this is given up on, so that what is carried stays bounded.
constexpr size_t kLongestCustomPacket = 1 << 20;

class WalkingEmitter final : public Emitter {
 public:
  WalkingEmitter(const Chunk& chunk, uint64_t first_offset, const DecodeOptions& options,
                 Position& position, Walker& walker)
      : chunk_(chunk),
        offset_(first_offset),
        options_(options),
        position_(position),
        walker_(walker),
        output_(walker.output()) {}

  void packet_at(size_t index) override {
    if (index >= chunk_.bytes.size()) throw std::out_of_range("packet_at() is past the bytes");
    offset_ = chunk_.offset(index);
  }
  Slice store(Bytes bytes) override { return output_.store(bytes); }
  Slice store(std::span<const Field> fields) override { return output_.store(fields); }
  void resume() override { output_.resumed(offset_); }

  void jump(uint64_t address, Isa isa) override {
    if (options_.packets) return resume();
    walker_.jump(position_, address, isa, offset_);
  }

  void follow(uint64_t taken, unsigned count) override {
    if (count > Outcomes::kCapacity) throw std::out_of_range("follow() takes up to 63 outcomes");
    for (Outcomes outcomes(taken, count); !outcomes.empty() && find_position();)
      walker_.follow(position_, outcomes, offset_);
  }

  void follow_to_indirect() override {
    if (walker_.rules().traced != Traced::kDecisions)
      throw std::logic_error("follow_to_indirect() is for OutcomesOf::kDecisions");
    if (find_position()) walker_.follow_to_indirect(position_, offset_);
  }

  void run_to(uint64_t address) override {
    if (find_position()) walker_.run_to(position_, address, offset_);
  }

  [[nodiscard]] std::optional<uint64_t> position() const override {
    return position_.known() ? std::optional(position_.pc) : std::nullopt;
  }

 private:
  [[nodiscard]] uint64_t offset() const override { return offset_; }

  void add(const Element& element) override {
    const ElementKind kind = element.kind();
    if (kind == ElementKind::kFault) {
      Fault fault = element.fault();
      fault.space = position_.space;
      position_.forget();
      return output_.fault(offset_, fault);
    }
    if ((kind == ElementKind::kPacket) != options_.packets) return;
    if (kind == ElementKind::kTime && !options_.time) return;

    if (kind == ElementKind::kRange) {
      resume();
      walker_.report(position_.space, element.range(), offset_);
    } else if (kind == ElementKind::kContext) {
      // Bare trace has one address space, and no table of threads.
      Context context = element.context();
      context.space = position_.space;
      context.thread = 0;
      output_.add(offset_, context);
    } else if (kind == ElementKind::kBoundary) {
      if (element.boundary().kind != BoundaryKind::kOn) position_.forget();
      output_.add(offset_, element.boundary());
    } else if (kind == ElementKind::kException) {
      output_.add(offset_, element.exception());
    } else {
      *output_.extend(1) = element;
    }
  }

  // False, inside a gap, if there is nowhere to go on from.
  bool find_position() {
    if (options_.packets) return false;
    if (position_.known()) return true;
    const Rules& rules = walker_.rules();
    if (position_.awaits_target() && rules.return_stack != 0 && rules.traced != Traced::kDecisions)
      return walker_.jump_to_return(position_, offset_);
    if (!output_.open_gap) output_.fault(offset_, {FaultCause::kUnknownAddress});
    position_.forget();
    return false;
  }

  const Chunk& chunk_;
  uint64_t offset_;
  const DecodeOptions& options_;
  Position& position_;
  Walker& walker_;
  Output& output_;
};

class AdaptedDecoder final : public Decoder {
 public:
  AdaptedDecoder(const CustomDecoder& state, const DecodeOptions& options, const Position& position)
      : state_(state.clone()), options_(options), position_(position) {}

  size_t decode(const Chunk& chunk, Walker& walker) override {
    if (chunk.bytes.empty()) return 0;
    WalkingEmitter out(chunk, chunk.offset(0), options_, position_, walker);
    const size_t used = state_->decode(chunk.bytes, out);
    if (used > chunk.bytes.size()) throw std::out_of_range("decode() consumed more than it had");
    if (chunk.bytes.size() - used <= kLongestCustomPacket) return used;
    out.packet_at(used);
    out.emit(Fault{.cause = FaultCause::kBadPacket, .detail = "a packet is longer than 1 MiB"});
    return chunk.bytes.size();
  }

  void finish(const Chunk& rest, uint64_t offset, Walker& walker) override {
    const bool cut = !rest.bytes.empty();
    WalkingEmitter out(rest, cut ? rest.offset(0) : offset, options_, position_, walker);
    state_->finish(out);
    if (cut) out.emit(Fault{FaultCause::kCutPacket});
  }

  [[nodiscard]] std::unique_ptr<Decoder> clone() const override {
    return std::make_unique<AdaptedDecoder>(*state_, options_, position_);
  }
  [[nodiscard]] bool same_state(const Decoder& other) const override {
    const auto& that = static_cast<const AdaptedDecoder&>(other);
    return position_ == that.position_ && state_->same_state(*that.state_);
  }

 private:
  std::unique_ptr<CustomDecoder> state_;
  DecodeOptions options_;
  Position position_;
};

class AdaptedProtocol final : public Protocol {
 public:
  explicit AdaptedProtocol(CustomProtocol custom) : custom_(std::move(custom)) {}

  [[nodiscard]] std::unique_ptr<Decoder> decoder(const DecodeOptions& options) const override {
    return std::make_unique<AdaptedDecoder>(
        *custom_.first, options, Position{.returns = ReturnStack(custom_.rules.return_stack)});
  }

  [[nodiscard]] Rules rules() const override {
    const OutcomesOf outcomes = custom_.rules.outcomes;
    return {.traced = outcomes == OutcomesOf::kDecisions      ? Traced::kDecisions
                      : outcomes == OutcomesOf::kInstructions ? Traced::kInstructions
                                                              : Traced::kWaypoints,
            .return_stack = custom_.rules.return_stack};
  }

  [[nodiscard]] std::optional<size_t> find_sync(const Chunk& chunk) const override {
    const std::optional<size_t> found =
        custom_.rules.find_sync ? custom_.rules.find_sync(chunk.bytes) : std::nullopt;
    return found && *found < chunk.bytes.size() ? found : std::nullopt;
  }

 private:
  CustomProtocol custom_;
};

}  // namespace

std::shared_ptr<const Protocol> adapt_protocol(const CustomProtocol& custom) {
  return std::make_shared<AdaptedProtocol>(custom);
}

}  // namespace unspool
