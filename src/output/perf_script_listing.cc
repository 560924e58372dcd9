// The lines of `perf script --itrace=b`:
//
//   lua  4242 [003]   641.256845:   1 branches:u:   40190b _start+0x1b (/lua) =>   43c280 ...
//
// All that is before the first address changes rarely, and all from there on is formatted once for
// each pair of addresses, so a line is one look-up and two copies.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "output/fragments.h"
#include "unspool/listing.h"
#include "unspool/text.h"

namespace unspool {
namespace {

constexpr uint64_t kMillion = 1'000'000;

void drop_parameters(std::string& name) {
  name.erase(std::min(name.find(" [clone "), name.size()));
  size_t end = name.rfind(')');
  if (end == std::string::npos || name.find("::", end) != std::string::npos) return;
  for (int depth = 1; depth != 0 && end-- != 0;) depth += (name[end] == ')') - (name[end] == '(');
  name.erase(std::min(end, name.size()));
}

// Only a template's name has one.
void drop_return_type(std::string& name) {
  if (!name.ends_with('>')) return;
  const size_t end = std::min(name.find("operator"), name.size());
  size_t start = 0;
  int depth = 0;
  for (size_t i = 0; i < end; ++i) {
    depth += (name[i] == '<' || name[i] == '(') - (name[i] == '>' || name[i] == ')');
    if (depth == 0 && name[i] == ' ') start = i + 1;
  }
  name.erase(0, start);
}

// perf shows a C++ function by its name alone.
std::string function_name(std::string_view symbol) {
  const std::string_view suffix = symbol.ends_with("@plt") ? "@plt" : "";
  symbol.remove_suffix(suffix.size());
  std::string name = demangle(symbol);
  if (name != symbol) {
    drop_parameters(name);
    drop_return_type(name);
  }
  return printable(name) + std::string(suffix);
}

class PerfScriptListing final : public Listing {
 public:
  PerfScriptListing(const Capture& capture, Sink& sink)
      : capture_(capture), images_(capture.code().images()), sink_(sink) {
    for (const SourceInfo& source : capture.sources())
      states_.push_back({.info = &source, .space = source.space, .thread = source.thread});
  }

  void write(const Batch& batch) override {
    State& state = states_[batch.source];
    for (std::span rest = batch.elements; !rest.empty();) {
      const size_t taken = take_ranges(state, rest);
      if (taken == 0) on_other(state, rest.front());
      rest = rest.subspan(std::max<size_t>(taken, 1));
    }
  }

  void finish() override {
    for (State& state : states_) stop(state, 0);
  }

  [[nodiscard]] bool answered() const override { return answered_; }
  [[nodiscard]] uint64_t instructions_left_out() const override { return left_out_; }

 private:
  struct State {
    const SourceInfo* info = nullptr;
    SpaceId space = 0;
    uint32_t thread = 0;
    uint64_t microseconds = 0;
    char head[80] = {};    // of a line
    size_t head_size = 0;  // 0 if it is to be made again

    // The last instruction that ran or was interrupted; 0 before the start of trace.
    uint64_t from = 0;
    SpaceId from_space = 0;
    bool branched = true;  // so the next address makes a line
    bool arm = false;
  };

  struct Branch {
    uint64_t from;
    uint64_t to;
  };

  // Writes the lines of some ranges at the start of `elements`, and returns how many it passed.
  // Whether a range ends in a taken branch cannot be predicted, so every range's addresses are
  // noted, and that decides only whether the next note replaces them.
  size_t take_ranges(State& state, std::span<const Element> elements) {
    constexpr size_t kMostRanges = 128;
    if (state.from_space != state.space) return 0;
    std::array<Branch, kMostRanges> branches;
    size_t count = 0;
    uint64_t from = state.from;
    bool branched = state.branched;
    const Range* last = nullptr;
    size_t taken = 0;
    for (const size_t most = std::min(elements.size(), kMostRanges); taken < most; ++taken) {
      const Element& element = elements[taken];
      if (element.kind() != ElementKind::kRange) [[unlikely]] {
        if (element.kind() == ElementKind::kTime && keeps_head(state, element.time())) continue;
        break;
      }
      const Range& range = element.range();
      if (range.sample || range.no_path) [[unlikely]]
        break;
      branches[count] = {from, range.start};
      count += static_cast<size_t>(branched);
      from = range.last_address();
      branched =
          (static_cast<unsigned>(range.taken) & static_cast<unsigned>(is_branch(range.last))) != 0;
      last = &range;
    }
    put_lines(state, std::span(branches).first(count));
    state.from = from;
    state.branched = branched;
    if (last != nullptr) state.arm = last->isa <= Isa::kT32;
    return taken;
  }

  void on_range(State& state, const Range& range) {
    if (range.sample) return;
    if (state.branched) put_line(state, range.start);
    state.from = range.last_address();
    state.from_space = state.space;
    state.branched = range.branched();
    state.arm = range.isa <= Isa::kT32;
    if (range.no_path) {
      left_out_ += range.count;
      restart(state);
    }
  }

  void on_other(State& state, const Element& element) {
    switch (element.kind()) {
      case ElementKind::kRange:
        return on_range(state, element.range());
      case ElementKind::kContext:
        state.space = element.context().space;
        if (std::exchange(state.thread, element.context().thread) != state.thread)
          state.head_size = 0;
        return;
      case ElementKind::kTime:
        if (state.info->script_columns.time) on_time(state, element.time());
        return;
      case ElementKind::kException:
        return on_exception(state, element.exception());
      case ElementKind::kBoundary: {
        const Boundary& boundary = element.boundary();
        const bool off = boundary.kind == BoundaryKind::kOff;
        stop(state, off && boundary.has_address ? boundary.address : 0);
        if (boundary.kind != BoundaryKind::kOn || !boundary.has_address) return;
        put_line(state, boundary.address);
        state.branched = false;
        return;
      }
      case ElementKind::kFault: {
        // The branch into missing code was still traced.
        const Fault& fault = element.fault();
        if (fault.cause == FaultCause::kNoCode && state.branched && state.from != 0)
          put_line(state, fault.address);
        return restart(state);
      }
      default:
        return;
    }
  }

  static bool keeps_head(const State& state, const Time& time) {
    const uint64_t period = state.info->ticks_per_second / kMillion;
    return !state.info->script_columns.time || time.kind != TimeKind::kTimestamp ||
           time.value - state.microseconds * period < period;
  }

  static void on_time(State& state, const Time& time) {
    const uint64_t rate = state.info->ticks_per_second;
    if (time.kind != TimeKind::kTimestamp || rate < kMillion) return;
    const uint64_t now = time.value / (rate / kMillion);
    if (std::exchange(state.microseconds, now) != now) state.head_size = 0;
  }

  // perf has it come from the instruction that was interrupted on x86, and from the one before on
  // Arm.
  void on_exception(State& state, const Exception& exception) {
    if (exception.data_marker) return;
    if (!state.arm && exception.has_return_address && !(state.branched && state.from == 0)) {
      if (state.branched) put_line(state, exception.return_address);
      state.from = exception.return_address;
      state.from_space = state.space;
    }
    state.branched = true;
  }

  // On Arm, perf ends every stretch of trace with a line, whatever its last instruction is.
  void stop(State& state, uint64_t target) {
    if (state.from != 0 && (state.branched || state.arm)) put_line(state, target);
    restart(state);
  }

  static void restart(State& state) {
    state.from = 0;
    state.branched = true;
  }

  // A Range is only the key here.
  static Range key(SpaceId from_space, const Branch& branch) {
    return std::bit_cast<Range>(std::array<uint64_t, 3>{branch.to, branch.from, from_space});
  }

  // Of branches within the state's space.
  void put_lines(State& state, std::span<const Branch> branches) {
    while (!branches.empty()) {
      if (state.head_size != 0) branches = branches.subspan(put_known_lines(state, branches));
      if (branches.empty()) return;
      put_slowly(state, branches.front());
      branches = branches.subspan(1);
    }
  }

  // Nearly all lines are written here, so all that it reads is first copied to where the characters
  // that it writes cannot be thought to change it. Returns how many it wrote.
  size_t put_known_lines(const State& state, std::span<const Branch> branches) {
    constexpr size_t kLongestRest = 400;
    const Fragments::Known known = fragments_.known();
    const SpaceId space = state.space;
    const size_t head_size = state.head_size;
    const auto start = std::to_array(state.head);
    char* at = sink_.reserve(branches.size() * (sizeof start + kLongestRest));
    size_t done = 0;
    for (; done < branches.size(); ++done) {
      const std::string_view rest = known.find(space, key(space, branches[done]));
      if (rest.empty() || rest.size() > kLongestRest) break;
      std::memcpy(at, start.data(), sizeof start);
      at = Fragments::put(at + head_size, rest);
    }
    sink_.commit(at);
    return done;
  }

  void put_line(State& state, uint64_t to) { put_slowly(state, {state.from, to}); }

  [[gnu::noinline]] void put_slowly(State& state, const Branch& branch) {
    if (state.head_size == 0) {
      const std::string text = head(state);
      if (text.size() > sizeof state.head)
        sink_.write(text);
      else
        state.head_size = text.copy(state.head, sizeof state.head);
    }
    sink_.write({state.head, state.head_size});
    sink_.write(fragments_.get(state.space, key(state.from_space, branch), [&] {
      return fmt::format("{} => {}\n", place(state.from_space, branch.from),
                         place(state.space, branch.to));
    }));
    answered_ = true;
  }

  [[nodiscard]] std::string head(const State& state) const {
    const Thread& thread = capture_.thread(state.thread);
    const ScriptColumns& columns = state.info->script_columns;
    const std::string name =
        thread.name.empty() ? fmt::format(":{}", thread.tid) : printable(thread.name);
    // Padded by bytes, as printf does.
    std::string text(16 - std::min<size_t>(name.size(), 16), ' ');
    text += fmt::format("{} {:5} ", name, thread.tid);
    if (columns.cpu && state.info->cpu) text += fmt::format("[{:03}] ", *state.info->cpu);
    if (columns.time)
      text +=
          fmt::format("{:5}.{:06}: ", state.microseconds / kMillion, state.microseconds % kMillion);
    return text + fmt::format("{:10} {}:  ", 1, columns.event);
  }

  [[nodiscard]] std::string place(SpaceId space, uint64_t address) const {
    const Code& code = capture_.code();
    const auto mapping = address != 0 ? code.mapping(space, address) : std::nullopt;
    const auto symbol = mapping ? code.perf_symbol(space, address) : std::nullopt;
    return fmt::format(
        "{:16x} {} ({})", address,
        symbol ? fmt::format("{}+{:#x}", function_name(symbol->name), address - symbol->start)
               : "[unknown]",
        mapping ? printable(images_[mapping->image].name) : "[unknown]");
  }

  Capture capture_;
  std::vector<ImageInfo> images_;
  Sink& sink_;
  std::vector<State> states_;  // by source
  Fragments fragments_;
  bool answered_ = false;
  uint64_t left_out_ = 0;
};

}  // namespace

std::unique_ptr<Listing> perf_script_listing(const Capture& capture, Sink& sink,
                                             const ListingOptions&) {
  return std::make_unique<PerfScriptListing>(capture, sink);
}

}  // namespace unspool
