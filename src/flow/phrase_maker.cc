#include "flow/phrase_maker.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "flow/path.h"

namespace unspool {
namespace {

struct Lists {
  std::array<PhraseStep, Phrase::kMaxSteps> steps;
  std::array<uint64_t, Phrase::kMaxSteps + 1> pops;
  std::array<uint64_t, Phrase::kMaxSteps + 1> pushes;
};

}  // namespace

// A phrase while it is being followed. Each function is false if there can be no such phrase.
class PhraseMaker::Draft {
 public:
  Draft(PhraseMaker& maker, Lists& lists, uint64_t address, uint32_t leg, const uint64_t* top)
      : maker_(maker),
        lists_(lists),
        top_(top),
        decisions_(maker.rules_.traced == Traced::kDecisions),
        leg_(leg),
        ground_(maker.ground_of(leg)),
        next_(address) {}

  // Past this the next packet might not fit.
  [[nodiscard]] bool is_long() const {
    return steps_ > Phrase::kMaxSteps / 2 || 2 * (peak_ + pops_) > maker_.rules_.return_stack;
  }

  bool follow(uint32_t outcomes) {
    while (outcomes != 1) {
      if (!pop_if_waiting()) return false;
      // Neither the outcome nor whether there is one is branched on: both can be random.
      const Link* links = maker_.links_.data();
      while (outcomes != 1 && (links[leg_] & kPlain) != 0 && steps_ < Phrase::kMaxSteps) {
        const uint32_t silent = links[leg_] / kSilent % 2;
        step((links[leg_] >> kLinkShift) + (outcomes | silent) % 2);
        outcomes >>= 1 - silent;
      }
      if (outcomes == 1) break;

      const uint32_t index = next_node();
      const Node& node = maker_.nodes_[index];
      const bool compressed = decisions_ && node.last == InstructionKind::kReturn;
      const bool used = node.takes_outcome || compressed;
      if (!pass(index, !used || outcomes % 2 != 0) || (compressed && !pop())) return false;
      if (used) outcomes /= 2;
    }
    ++packets_;
    return true;
  }

  bool follow_to(uint64_t target) {
    while (decisions_ && state_ == State::kKnown) {
      const uint32_t index = next_node();
      if (maker_.nodes_[index].takes_outcome || !pass(index, true)) return false;
    }
    if (state_ == State::kKnown && next_address() != target) return false;
    // A return that was not compressed takes its entry off the processor's stack all the same.
    if (decisions_ && state_ == State::kAfterReturn && !pop())
      lists_.pushes[pushes_++] = Phrase::kBottom;
    go(target);
    ++packets_;
    return true;
  }

  // Where each branch has an outcome, a target that the return stack predicted has no packet: more
  // outcomes in its place show that.
  bool pop_if_waiting() {
    return state_ == State::kKnown || (!decisions_ && state_ != State::kAfterCall && pop());
  }

  Phrase* finish(uint64_t address) {
    if (state_ != State::kKnown || steps_ == 0) return nullptr;
    // A push onto a full stack could lose an entry that is popped later.
    if (peak_ + pops_ > maker_.rules_.return_stack) return nullptr;

    // The place that its last branch led to is counted too.
    const uint64_t next = next_address();
    if (leg_ == 0) {
      const uint32_t ground = maker_.enter(next).ground;
      if (ground == Grounds::kNone) return nullptr;
      stand_on(ground);
    }

    uint64_t* at = maker_.made_.data();
    auto* phrase = new (at) Phrase{.address = address,
                                   .next = next,
                                   .ground = ground_,
                                   .count = 0,
                                   .packets = static_cast<uint8_t>(packets_),
                                   .step_count = static_cast<uint8_t>(steps_),
                                   .pop_count = static_cast<uint8_t>(pops_),
                                   .push_count = static_cast<uint8_t>(pushes_),
                                   .peak = static_cast<uint8_t>(peak_)};
    at = std::copy_n(lists_.pops.data(), pops_, at + sizeof(Phrase) / 8);
    at = std::copy_n(lists_.pushes.data(), pushes_, at);
    std::memcpy(at, lists_.steps.data(), steps_ * sizeof(PhraseStep));
    maker_.last_leg_ = leg_;
    return phrase;
  }

 private:
  enum class State : uint8_t { kKnown, kAfterReturn, kAfterCall, kAfterJump };

  void step(uint32_t leg) {
    leg_ = leg;
    lists_.steps[steps_++] = make_step(leg, packets_);
  }
  void stand_on(uint32_t ground) {
    if (ground == ground_) return;
    ground_ =
        ground_ == Grounds::kNone ? ground : maker_.grounds_.both(ground_, ground, maker_.mode_);
  }
  void go(uint64_t address) {
    state_ = State::kKnown;
    leg_ = 0;
    next_ = address;
  }

  [[nodiscard]] uint64_t next_address() const {
    if (leg_ == 0) return next_;
    const Node& node = maker_.nodes_[leg_ / 2];
    return leg_ % 2 != 0 && is_branch(node.last) ? node.target : end_of_leg();
  }
  [[nodiscard]] uint64_t end_of_leg() const { return maker_.store_.view().legs[leg_].range().end; }
  uint32_t next_node() {
    if (maker_.links_[leg_] != 0) return maker_.links_[leg_] >> kLinkShift >> 1;
    const auto [address, ground, link] = maker_.enter(next_address());
    if (leg_ != 0 && ground == maker_.ground_of(leg_)) maker_.links_[leg_] = link;
    stand_on(ground);
    return link >> kLinkShift >> 1;
  }

  bool pass(uint32_t index, bool taken) {
    const Node& node = maker_.nodes_[index];
    if (!node.sound || !(taken || node.may_fall_through) || steps_ >= Phrase::kMaxSteps)
      return false;
    step(2 * index + (taken ? 1 : 0));
    if (taken && node.pushes) {
      lists_.pushes[pushes_++] = end_of_leg();
      if (pushes_ > pops_) peak_ = std::max(peak_, pushes_ - pops_);
    }
    if (taken && is_indirect(node.last)) {
      state_ = node.last == InstructionKind::kReturn         ? State::kAfterReturn
               : node.last == InstructionKind::kIndirectCall ? State::kAfterCall
                                                             : State::kAfterJump;
    }
    return true;
  }

  bool pop() {
    if (pushes_ != 0) {
      go(lists_.pushes[--pushes_]);
    } else {
      go(lists_.pops[pops_++] = *--top_);
    }
    return next_ != Phrase::kBottom;
  }

  PhraseMaker& maker_;
  Lists& lists_;
  const uint64_t* top_;
  bool decisions_;
  State state_ = State::kKnown;
  uint32_t leg_;  // that leads straight to where execution is; if none does, `next_` says
  uint32_t ground_;
  uint64_t next_;
  unsigned packets_ = 0;
  size_t steps_ = 0;
  size_t pops_ = 0;
  size_t pushes_ = 0;
  size_t peak_ = 0;
};

PhraseMaker::PhraseMaker(BlockGraph& blocks, const Rules& rules, const Alphabet& alphabet,
                         PhraseStore& store, Grounds& grounds)
    : blocks_(blocks),
      rules_(rules),
      alphabet_(alphabet),
      store_(store),
      grounds_(grounds),
      nodes_(1),
      links_(2) {
  store_.add_legs({});
}

// Flattened, so that the draft lives in registers.
[[gnu::flatten]] Phrase* PhraseMaker::make(uint64_t address, uint32_t mode, Bytes symbols,
                                           uint64_t target, const uint64_t* top) {
  const bool continues = last_leg_ != 0 && mode == mode_ &&
                         reinterpret_cast<const Phrase*>(made_.data())->next == address;
  mode_ = mode;
  Lists lists;
  Draft draft(*this, lists, address, continues ? last_leg_ : 0, top);
  last_leg_ = 0;
  for (const uint8_t symbol : symbols) {
    if (symbol == Tape::kTarget) {
      if (!draft.follow_to(target)) return nullptr;
    } else if (symbol == Phrase::kMoreFollow || draft.is_long()) {
      if (!draft.pop_if_waiting()) return nullptr;
      break;
    } else if (!draft.follow(alphabet_[symbol])) {
      return nullptr;
    }
  }
  return draft.finish(address);
}

const PhraseMaker::Entrance& PhraseMaker::enter(uint64_t address) {
  Entrance& recent = recent_[(address * 0x9e3779b97f4a7c15 >> 40) % recent_.size()];
  if (recent.address == address && grounds_.stamps()[recent.ground] == mode_) return recent;
  const uint32_t ground = grounds_.of(mode_, address, address + 1);
  return recent = {address, ground, ground != Grounds::kNone ? link_to(address, ground) : 0};
}

[[gnu::noinline]] PhraseMaker::Link PhraseMaker::link_to(uint64_t address, uint32_t ground) {
  const auto [entry, is_new] = by_address_.try_emplace({address, ground});
  if (!is_new) return entry->second;

  const Block block = blocks_.scan(tag_space(mode_), tag_isa(mode_), address);
  const Range& range = block.range;
  const bool decisions = rules_.traced == Traced::kDecisions;
  const bool direct = is_branch(range.last) && !is_indirect(range.last);
  const bool far = is_branch(range.last) && range.last >= InstructionKind::kExceptionReturn;
  const Node& node = nodes_.emplace_back(Node{
      .target = block.target,
      .ground = ground,
      .last = range.last,
      .sound = block.end == BlockEnd::kWaypoint && range.end != Phrase::kBottom &&
               grounds_.of(mode_, address, range.end) == ground &&
               (direct ? block.target_isa == range.isa : decisions || !far),
      .takes_outcome = !decisions || range.conditional,
      .may_fall_through = block.may_fall_through,
      .pushes = pushes_return(block, rules_),
  });
  const bool plain =
      node.sound && direct && !node.pushes && (node.may_fall_through || !node.takes_outcome);
  entry->second =
      store_.leg_count() << kLinkShift | (plain ? kPlain : 0) | (node.takes_outcome ? 0 : kSilent);
  store_.add_legs(range);
  links_.insert(links_.end(), {0, 0});
  return entry->second;
}

}  // namespace unspool
