#include "analysis/calls/call_stack.h"

#include <utility>

namespace unspool {

namespace {

bool lies_in(const Range& range, uint64_t start, uint64_t size) {
  return range.start - start < size && range.end - start <= size && !range.no_path && !range.sample;
}

constexpr bool may_change_frames(InstructionKind last) {
  using enum InstructionKind;
  constexpr auto bit = [](InstructionKind kind) { return 1U << static_cast<unsigned>(kind); };
  constexpr unsigned kKinds =
      bit(kCall) | bit(kIndirectCall) | bit(kReturn) | bit(kExceptionReturn) | bit(kFarCall);
  return (kKinds >> (static_cast<unsigned>(last) & 31) & 1) != 0;
}

}  // namespace

// These two do what run_carefully() would, between functions that have symbols.
[[gnu::always_inline]] inline bool CallStack::call_plainly(const Element& element) {
  const Range& range = element.range();
  const Site& site = functions_.recent_site(space(), range.start);
  std::vector<Frame>& frames = track.frames;
  if (size_ - 1 >= UINT32_MAX || !lies_in(range, site.start, site.end - site.start) || site.stub ||
      !site.is_entry() || site.role != Role::kNone || frames.size() >= room_.size()) [[unlikely]]
    return false;
  // In place: a copy would have to wait for the stores of its small fields.
  Frame& frame = frames.emplace_back();
  frame.function = site.function;
  frame.entered = Entered::kCall;
  frame.return_address = after_;
  frame.first_instruction = track.instructions;
  frame.caller.start = std::exchange(start_, site.start);
  frame.caller.size = static_cast<uint32_t>(std::exchange(size_, site.end - site.start));
  frame.caller.space = space();
  ++credit_;
  called_itself_ = false;
  track.offset = element.offset();
  observer_.enter(track);
  return true;
}

[[gnu::always_inline]] inline bool CallStack::return_plainly(const Element& element) {
  const Range& range = element.range();
  std::vector<Frame>& frames = track.frames;
  if (size_ == 0 || frames.size() < 2) [[unlikely]]
    return false;
  const Frame& frame = frames.back();
  if (frame.return_address != range.start || frame.role == Role::kSwitch) [[unlikely]]
    return false;
  if (frame.caller.space == space() && lies_in(range, frame.caller.start, frame.caller.size))
      [[likely]] {
    start_ = frame.caller.start;
    size_ = frame.caller.size;
  } else {
    const Site& site = functions_.recent_site(space(), range.start);
    if (!lies_in(range, site.start, site.end - site.start) || site.stub ||
        frames[frames.size() - 2].function != site.function)
      return false;
    start_ = site.start;
    size_ = site.end - site.start;
  }
  called_itself_ = false;
  track.offset = element.offset();
  observer_.leave(track, Left::kReturned);
  frames.pop_back();
  index_.forget(frames.size());
  return true;
}

const Element* CallStack::run(const Element* first, const Element* const end) {
  const Element* at = first;
  for (; at != end && at->kind() == ElementKind::kRange; ++at) {
    uint64_t count = at->range().count;
    const bool plain = next_ == Next::kCall ? call_plainly(*at)
                       : next_ == Next::kReturn
                           ? return_plainly(*at)
                           : next_ <= Next::kIndirectJump && lies_in(at->range(), start_, size_);
    if (!plain) [[unlikely]] {
      if (!run_carefully(*at)) continue;
      count = 0;
    }
    // Most ranges follow a branch within the function that they are in.
    const uint64_t start = start_;
    const uint64_t size = size_;
    while (!may_change_frames(at->range().last) && at + 1 != end &&
           at[1].kind() == ElementKind::kRange && lies_in(at[1].range(), start, size)) {
      ++at;
      count += at->range().count;
      // Another core wrote them, and mispredicted branches keep this one from reading ahead.
      constexpr uintptr_t kAhead = 64 * sizeof(Element);
      // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not go past the batch
      __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(at) + kAhead));
    }
    const Range& last = at->range();
    track.instructions += count;
    next_ = kNextAfter[static_cast<size_t>(last.last) * last.taken];
    after_ = last.end;
  }
  return at;
}

bool CallStack::run_carefully(const Element& element) {
  const Range& range = element.range();
  if (range.sample) return false;
  track.offset = element.offset();
  notice_exception_return();
  thumb_ = range.isa == Isa::kT32;
  arrive(range.start);
  if (range.no_path) [[unlikely]] {
    observer_.pathless(track, range.count);
    track.instructions += range.count;
    interrupt(std::nullopt, true);
    return false;
  }
  if (!inlined_ && (size_ == 0 || range.end - start_ <= size_)) [[likely]] {
    track.instructions += range.count;
    return true;
  }
  for (const Piece& piece : functions_.pieces(space(), range, inlined_)) {
    if (piece.address != range.start) {
      next_ = Next::kJump;  // it may fall through into another function
      arrive(piece.address);
    }
    if (inlined_ && !in_stub_) set_inlined(piece.inlined);
    track.instructions += piece.count;
  }
  return true;
}

bool CallStack::is_settled() const {
  if (next_ != Next::kOnward || size_ == 0 || in_stub_ || called_itself_) return false;
  // It may be passing through a symbol that lies within its own.
  const Site& site = functions_.recent_site(space(), after_);
  return site.start == start_ && site.end - site.start == size_;
}

void CallStack::skip_to(uint64_t address, size_t kept, uint64_t instructions, uint64_t credit) {
  track.frames.resize(kept);
  index_.forget(kept);
  track.instructions += instructions;
  credit_ += credit;
  const Site& site = functions_.recent_site(space(), address);
  after_ = address;
  start_ = site.start;
  size_ = site.end - site.start;
}

bool CallStack::abridge(std::vector<Element>& ranges, uint64_t next, Functions& functions,
                        SpaceId space) {
  const auto extent_at = [&](uint64_t address) {
    const Site& site = functions.recent_site(space, address);
    return std::pair(site.start, site.stub ? 0 : site.end - site.start);
  };
  const bool settles = extent_at(next).second != 0;
  if (settles)
    ranges.emplace_back(0, Range{.start = next, .end = next, .isa = ranges.back().range().isa});

  size_t kept = 0;
  for (size_t i = 0; i < ranges.size();) {
    Range joined = ranges[i++].range();
    const auto [start, size] = extent_at(joined.start);
    const bool inside = lies_in(joined, start, size);
    while (inside && !may_change_frames(joined.last) && i < ranges.size() &&
           lies_in(ranges[i].range(), start, size)) {
      const Range before = std::exchange(joined, ranges[i++].range());
      joined.start = before.start;
      joined.count += before.count;
    }
    ranges[kept++] = Element(0, joined);
  }
  ranges.erase(ranges.begin() + static_cast<ptrdiff_t>(kept), ranges.end());
  return settles;
}

void CallStack::set_context(const Context& context) {
  if (context.space != space()) size_ = 0;
  track.context = context;
}

void CallStack::finish() {
  show_stub();
  pop_to(0, Left::kEndOfTrace);
}

void CallStack::arrive(uint64_t address) {
  const Site site = functions_.site(space(), address);
  // What is known of code with no symbols grows as it runs.
  surprises_ += !site.named() || next_ > Next::kReturn;
  if (site.stub && (in_stub_ || enters_stub(site))) [[unlikely]] {
    next_ = Next::kOnward;
    after_ = address;
    size_ = 0;
    return;
  }
  if (in_stub_) [[unlikely]]
    leave_stub(address, site);
  else
    branch(address, site);

  // Whatever was made of the branch, the innermost frame is now of the code that runs.
  if (track.frames.empty()) [[unlikely]] {
    start_anew(address);
  } else if (const Frame& frame = top(); frame.function != site.function) [[unlikely]] {
    if (frame.entered == Entered::kException)
      push_handler(address, site);
    else if (site.named() && !site.cold)
      tail_call(site.function);
  }
  next_ = Next::kOnward;
  start_ = site.start;
  size_ = inlined_ ? 0 : site.end - site.start;
  named_ = site.named();
}

void CallStack::branch(uint64_t address, const Site& site) {
  if (next_ == Next::kCall) return call(address, site);
  if (track.frames.empty()) [[unlikely]] {
    resume(address, SuspendedStacks::kReach);
    return;
  }
  switch (next_) {
    case Next::kReturn:
      return go_back(address, site);
    case Next::kOnward:
      return address == after_ ? jump(address, site) : reappear(address, site);
    case Next::kJump:
      return jump(address, site);
    case Next::kIndirectJump:
      return jump_indirectly(address, site);
    case Next::kExceptionReturn:
      return leave_exception(address, site);
    case Next::kSystemCall:
      push_system_call();
      [[fallthrough]];
    default:
      return reappear(address, site);
  }
}

bool CallStack::enters_stub(const Site& site) {
  if (next_ < Next::kJump || next_ > Next::kCall || track.frames.empty() ||
      top().function == site.function)
    return false;
  in_stub_ = {site.function, next_ == Next::kCall ? after_ : Frame::kNoReturn};
  return true;
}

void CallStack::leave_stub(uint64_t address, const Site& site) {
  const auto [stub, return_address] = *std::exchange(in_stub_, std::nullopt);
  // "puts@plt" says more than an offset in a library that is missing.
  const bool lends_name = !site.named() && functions_[stub].symbol.ends_with("@plt");
  const bool returned = next_ == Next::kReturn;
  if (return_address != Frame::kNoReturn) {
    if (lends_name)
      push_call(stub, functions_[stub].role, return_address);
    else if (!returned || address != return_address)
      push_call(called_at(address, site), site.role, return_address);
  } else if (lends_name) {
    tail_call(stub);
  } else if (!returned || site.is_entry()) {
    jump(address, site);
  } else if (address == top().return_address || !runs_in(top(), site)) {
    go_back(address, site);  // by a return thunk
  }
}

void CallStack::show_stub() {
  if (!in_stub_) return;
  const auto [stub, return_address] = *std::exchange(in_stub_, std::nullopt);
  if (return_address != Frame::kNoReturn)
    push_call(stub, functions_[stub].role, return_address);
  else if (!track.frames.empty())
    tail_call(stub);
}

void CallStack::call(uint64_t address, const Site& site) {
  if (!track.frames.empty() && !(named_ && site.is_entry())) [[unlikely]] {
    const Frame& frame = top();
    // Reading the program counter, a retpoline, or Thumb's BL as a long jump: none makes a frame.
    if (site.named() ? address != site.start && runs_in(frame, site) : address == after_) {
      called_itself_ = address != after_;
      return;
    }
    if (!named_) {
      functions_.learn_caller(space(), after_, frame.function, frame.entered != Entered::kUnseen);
      if (frame.adrift)
        unwind_to_function(functions_.other_caller(space(), after_, frame.function));
    }
  }
  push_call(called_at(address, site), site.role, after_);
}

// A direct branch cannot leave its frame, even if it goes to the middle of another function.
void CallStack::jump(uint64_t address, const Site& site) {
  const Frame& frame = top();
  if (site.is_entry() ? site.begins == frame.function : site.cold || runs_in(frame, site)) return;
  tail_call(site.is_entry() ? site.begins : functions_.entered_at(space(), address));
}

void CallStack::jump_indirectly(uint64_t address, const Site& site) {
  const size_t index = host();
  const Frame& frame = track.frames[index];
  if (site.named() && runs_in(frame, site)) return;
  if (frame.role == Role::kSwitch) return go_back(address, site);
  if (site.is_entry()) return jump(address, site);
  if (frame.role == Role::kThrow || frame.role == Role::kResumeThrow) return repair(address, site);
  // In a recursive function, a jump table's target may well be the return address too.
  if (address == frame.return_address &&
      (index == 0 || track.frames[host_under(index)].function != frame.function))
    return return_from(index);
  if (site.named()) return repair(address, site);

  // With no symbols, most such jumps are a switch statement's. A later call may show otherwise.
  const FunctionId caller = functions_.other_caller(space(), address, frame.function);
  if (frame.landing == address || unwind_to_landing(address)) return;
  if (caller != Site::kNoSymbol && (resume(address, 1) || unwind_to_function(caller))) return;
  jump(address, site);
  top().adrift = true;
}

void CallStack::go_back(uint64_t address, const Site& site) {
  const size_t index = host();
  const Frame& frame = track.frames[index];
  // Coroutines that share their code switch from and to the same address.
  if (frame.role == Role::kSwitch && resume(address, 1)) [[unlikely]]
    return;
  if (address == frame.return_address) [[likely]]
    return return_from(index);

  if (called_itself_ && (site.is_entry() || runs_in(frame, site))) return jump(address, site);
  if (frame.entered == Entered::kHandler && index != 0 && frame.role != Role::kSwitch) {
    const size_t outer = host_under(index);
    if (address == track.frames[outer].return_address) return return_from(outer);
    // A signal handler returns to the code that asks the kernel to restore what it interrupted.
    if (site.is_entry() || !site.named()) {
      pop_to(index, Left::kReturned);
      push_handler(address, site);
      top().role = Role::kRestorer;
      return;
    }
    if (runs_in(track.frames[outer], site)) return return_from(index);
  }
  // In an emulator's trace, a signal just after an indirect call looks like that call's target.
  if (site.is_entry() && site.role == Role::kRestorer) return tail_call(site.function);
  repair(address, site);
}

void CallStack::set_inlined(const std::vector<FunctionId>& chain) {
  const size_t base = host() + 1;
  size_t same = 0;
  while (same < chain.size() && base + same < track.frames.size() &&
         track.frames[base + same].function == chain[same]) {
    ++same;
  }
  const bool called_itself = called_itself_;
  pop_to(base + same, Left::kReturned);
  for (; same < chain.size() && room_.hold(track.frames.size() + 1); ++same) {
    push({.function = chain[same], .entered = Entered::kInlined});
  }
  called_itself_ = called_itself;
}

bool CallStack::runs_in(const Frame& frame, const Site& site) const {
  if (frame.function == site.function) return true;
  const Function& function = functions_[frame.function];
  if (!site.named()) return function.kind == FunctionKind::kUnnamed || function.stub;
  return site.cold && functions_[site.function].family == function.family;
}

FunctionId CallStack::called_at(uint64_t address, const Site& site) {
  if (site.is_entry()) return site.begins;
  return site.named() ? site.function : functions_.learn_entry(space(), address);
}

void CallStack::push(const Frame& frame) {
  if (!room_.hold(track.frames.size() + 1)) [[unlikely]]
    pop_to(0, Left::kSuspended);
  track.frames.emplace_back(frame).first_instruction = track.instructions;
  called_itself_ = false;
  observer_.enter(track);
}

// Flattened, as is tail_call(), so that the frame is built in place.
[[gnu::flatten]] void CallStack::push_call(FunctionId function, Role role,
                                           uint64_t return_address) {
  if (role == Role::kSetJump) [[unlikely]]
    mark_landing(return_address);
  ++credit_;
  push({.function = function,
        .entered = Entered::kCall,
        .role = role,
        .return_address = return_address});
}

void CallStack::mark_landing(uint64_t address) {
  if (track.frames.empty()) return;
  top().landing = address;
  index_.forget(host());
}

void CallStack::pop_to(size_t depth, Left how) {
  while (track.frames.size() > depth) {
    observer_.leave(track, how);
    track.frames.pop_back();
  }
  index_.forget(depth);
  called_itself_ = false;
}

void CallStack::return_from(size_t index) { pop_to(index, Left::kReturned); }

[[gnu::flatten]] void CallStack::tail_call(FunctionId function) {
  const size_t index = host();
  const Frame old = track.frames[index];
  const Role role = functions_[function].role;
  pop_to(index + 1, Left::kReturned);
  pop_to(index, Left::kTailCall);
  if (role == Role::kSetJump) mark_landing(old.return_address);
  push({.function = function,
        .entered = old.entered == Entered::kHandler ? Entered::kHandler : Entered::kTailCall,
        .role = role == Role::kNone && old.role == Role::kSwitch ? old.role : role,
        .adrift = old.adrift,
        .return_address = old.return_address,
        .replaced = old.function,
        .caller = old.caller});
}

}  // namespace unspool
