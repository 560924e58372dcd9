// A protocol of the caller's own. Its decoder is a plain value, which can be copied and compared:
//
//   struct Mine {
//     size_t decode(std::span<const uint8_t> bytes, unspool::Emitter& out);
//     bool operator==(const Mine&) const = default;
//   };
//   unspool::ProtocolSet protocols;
//   protocols.add("mine", Mine{});
//   unspool::Capture capture = protocols.open("trace.bin", {.protocol = "mine"});
//
// decode() returns how many bytes it consumed. It leaves an incomplete packet, and is given that
// again with more bytes after it. What it emits must not depend on where `bytes` end. Copies run on
// several threads, and may be given the same bytes more than once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "unspool/capture.h"

namespace [[gnu::visibility("default")]] unspool {

// Takes what a decoder reads from its packets, and keeps track of where execution is.
class Emitter {
 public:
  // What follows comes from the packet that starts at bytes[index].
  virtual void packet_at(size_t index) = 0;

  // Any payload of an Element. Time and Packet are dropped unless they were asked for. A Fault, and
  // a Boundary other than kOn, make the position unknown.
  template <typename Payload>
  void emit(const Payload& payload) {
    add(Element(offset(), payload));
  }
  // For the Slices of the next element.
  virtual Slice store(std::span<const uint8_t> bytes) = 0;
  virtual Slice store(std::span<const Field> fields) = 0;
  // Trace counts as lost from a Fault until this, a Range or a jump() to known code.
  virtual void resume() = 0;

  // Execution is at `address`: after a sync point, an indirect branch or an exception.
  virtual void jump(uint64_t address, Isa isa) = 0;
  // Follows up to 63 outcomes through the code: the oldest in bit 0, 1 for taken. It is a fault if
  // one comes where the position is unknown, or where an indirect branch needs a jump() first.
  virtual void follow(uint64_t taken, unsigned count) = 0;
  // For OutcomesOf::kDecisions: goes on to the next indirect branch, and takes it.
  virtual void follow_to_indirect() = 0;
  // Execution reached `address` without needing an outcome, as before an exception.
  virtual void run_to(uint64_t address) = 0;
  // Of the next instruction, if that is known.
  [[nodiscard]] virtual std::optional<uint64_t> position() const = 0;

 protected:
  ~Emitter() = default;

 private:
  [[nodiscard]] virtual uint64_t offset() const = 0;
  virtual void add(const Element& element) = 0;
};

// Which instructions the trace gives an outcome for.
enum class OutcomesOf : uint8_t {
  kBranches,      // every branch, as in ETMv4
  kInstructions,  // every instruction, as in ETMv3
  kDecisions,     // conditional branches, and returns if there is a return stack, as in Intel PT
};

struct CustomRules {
  OutcomesOf outcomes = OutcomesOf::kBranches;
  // Entries, at most 64. An indirect branch that gets no jump() goes to the latest call's return.
  uint8_t return_stack = 0;
  // Optional: the index of the first place where a fresh decoder could start. It lets threads share
  // a trace. A wrong answer costs only speed.
  std::function<std::optional<size_t>(std::span<const uint8_t>)> find_sync;
};

// What ProtocolSet::add() makes of a plain value.
class CustomDecoder {
 public:
  virtual ~CustomDecoder() = default;

  virtual size_t decode(std::span<const uint8_t> bytes, Emitter& out) = 0;
  virtual void finish(Emitter& out) = 0;
  [[nodiscard]] virtual std::unique_ptr<CustomDecoder> clone() const = 0;
  [[nodiscard]] virtual bool same_state(const CustomDecoder& other) const = 0;
};

struct CustomProtocol {
  std::string name;
  std::shared_ptr<const CustomDecoder> first;  // the state at a trace's first byte
  CustomRules rules;
};

class ProtocolSet {
 public:
  // `first` holds the settings, if there are any. If it has a finish(Emitter&), that is called at
  // the end of a trace. Throws Error.
  template <typename State>
  void add(std::string name, State first, CustomRules rules = {}) {
    add({std::move(name), std::make_shared<Boxed<State>>(std::move(first)), std::move(rules)});
  }
  void add(CustomProtocol protocol);

  // By name in any letter case; null if there is none. It comes before a built-in one of that name.
  [[nodiscard]] const CustomProtocol* find(const std::string& name) const;
  // As Capture::open, but OpenOptions::protocol may be one of these. `input` is then a file of bare
  // bytes, or of CoreSight frames if `framing` and a trace ID are given. The Capture does not need
  // the set.
  [[nodiscard]] Capture open(const std::string& input, const OpenOptions& options) const;

 private:
  template <typename State>
  class Boxed final : public CustomDecoder {
   public:
    explicit Boxed(State state) : state_(std::move(state)) {}

    size_t decode(std::span<const uint8_t> bytes, Emitter& out) override {
      return state_.decode(bytes, out);
    }
    void finish([[maybe_unused]] Emitter& out) override {
      if constexpr (requires { state_.finish(out); }) state_.finish(out);
    }
    [[nodiscard]] std::unique_ptr<CustomDecoder> clone() const override {
      return std::make_unique<Boxed>(state_);
    }
    [[nodiscard]] bool same_state(const CustomDecoder& other) const override {
      return state_ == static_cast<const Boxed&>(other).state_;
    }

   private:
    State state_;
  };

  std::map<std::string, CustomProtocol> protocols_;
};

}  // namespace unspool
