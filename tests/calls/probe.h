// Follows a capture's stacks, and keeps those at the entries of chosen functions.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "analysis/calls/call_tracker.h"

namespace unspool::test {

using Backtrace = std::vector<uint64_t>;  // return addresses, the innermost first

class Probe final : public CallObserver {
 public:
  struct Sample {
    Backtrace backtrace;
    std::vector<std::string> symbols;  // of every frame but exceptions, the innermost first
  };

  using Choice = std::function<bool(const Function&)>;

  Probe(const Capture& capture, Choice is_sampled, bool inlined = false)
      : functions_(capture.code()), is_sampled_(std::move(is_sampled)) {
    CallTracker tracker(capture, functions_, *this, inlined);
    Reader reader = capture.read({.time = false});
    while (const auto batch = reader.next()) tracker.add(*batch);
    tracker.finish();
  }

  std::vector<Sample> samples;
  std::vector<size_t> depths_of_main;  // and of exit, which its caller calls next
  size_t unseen = 0;                   // frames that were already running
  size_t unwound = 0;
  size_t deepest = 0;
  size_t unnamed = 0;            // calls of functions with no symbol
  uint64_t depths_of_calls = 0;  // summed

 private:
  enum class Interest : uint8_t { kNone, kUnnamed, kSampled, kMain };

  Interest interest(FunctionId id) {
    while (interests_.size() <= id) {
      const Function& function = functions_[static_cast<FunctionId>(interests_.size())];
      const bool sampled = is_sampled_(function);
      interests_.push_back(function.symbol == "main" || function.symbol == "exit" ? Interest::kMain
                           : sampled                 ? Interest::kSampled
                           : function.symbol.empty() ? Interest::kUnnamed
                                                     : Interest::kNone);
    }
    return interests_[id];
  }

  void enter(const Track& track) override {
    const Frame& top = track.frames.back();
    if (top.resumed) return;
    unseen += top.entered == Entered::kUnseen;
    deepest = std::max(deepest, track.frames.size());
    if (top.entered == Entered::kCall) depths_of_calls += track.frames.size();
    const Interest kind = interest(top.function);
    unnamed += kind == Interest::kUnnamed;
    if (kind == Interest::kMain) depths_of_main.push_back(track.frames.size());
    if (kind != Interest::kSampled) return;
    Sample& sample = samples.emplace_back();
    for (const Frame& frame : std::views::reverse(track.frames)) {
      if (frame.return_address != Frame::kNoReturn)
        sample.backtrace.push_back(frame.return_address);
      if (frame.entered != Entered::kException)
        sample.symbols.push_back(functions_[frame.function].symbol);
    }
  }

  void leave(const Track& /*track*/, Left how) override { unwound += how == Left::kUnwound; }

  Functions functions_;
  Choice is_sampled_;
  std::vector<Interest> interests_;  // by function
};

}  // namespace unspool::test
