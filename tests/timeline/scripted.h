// A protocol that says what a test tells it to.
#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "flow/walker.h"
#include "protocol/protocol.h"

namespace unspool::test {

class Scripted final : public Protocol {
 public:
  using Script = std::function<void(Output&)>;

  explicit Scripted(Script script) : script_(std::move(script)) {}

  [[nodiscard]] std::unique_ptr<Decoder> decoder(const DecodeOptions&) const override {
    return make_decoder(State{&script_});
  }

 private:
  struct State {
    const Script* script;

    size_t decode(const Chunk& chunk, Walker&) { return chunk.bytes.size(); }
    void finish(const Chunk&, uint64_t, Walker& walker) { (*script)(walker.output()); }
    bool operator==(const State&) const = default;
  };

  Script script_;
};

}  // namespace unspool::test
