#include "replay/script_link.h"

#include <fmt/core.h>

#include <string_view>

#include "unspool/text.h"

namespace unspool::replay {

ScriptLink::ScriptLink(Session& session)
    : session_(session), stack_(session.machine.word == 8 ? 0xdead000000000 : 0xdead0000) {
  // One mapping can be said to fill the address space, and then any place is as good as another.
  constexpr uint64_t kMostTries = 200;
  const uint64_t lowest = stack_ - kMostTries * kStackRoom;
  while (stack_ > lowest && session.program.occupies(stack_ - kStackRoom, table() + kTableSize))
    stack_ -= kStackRoom;
}

// "stopped", "finish:THREAD:LEVEL" or "reverse-finish:THREAD:LEVEL:ENTRY".
std::string ScriptLink::answer(Arguments arguments) {
  constexpr int kVersion = 1;
  const std::string_view question = arguments.word(":");
  goal_.reset();
  if (question == "stopped") {
    loaded_ = true;
    return fmt::format("unspool;{};{:x};{:x};{};{};{}", kVersion, stack_, table(),
                       session_.program.generation(), session_.memory().edition(),
                       name(session_.place().isa));
  }
  if (question != "finish" && question != "reverse-finish") throw Refusal();
  const Place place = session_.place_of(arguments.number(":"));
  const uint64_t level = arguments.number(":");
  const auto inner = level < kRows ? session_.stacks.frame(place, level) : std::nullopt;
  if (!inner || !inner->caller) throw Refusal();
  const uint64_t address = *inner->caller;
  if (question == "reverse-finish")
    goal_ = {Way::kBackward, arguments.number(), inner->id};
  else if (const auto outer = session_.stacks.frame(place, level + 1))
    goal_ = {Way::kForward, address, outer->id};
  return "OK";
}

std::string ScriptLink::read(uint64_t address) {
  const uint64_t offset = address - table();
  if (!loaded_ || offset >= kTableSize || offset % kRowSize != 0) return "";
  const uint64_t level = offset / kRowSize;
  std::string row;
  if (const std::optional<FrameView> frame = session_.stacks.frame(session_.place(), level)) {
    row = fmt::format("{:x};{};{:d};{:d};{}", frame->id,
                      frame->caller && level + 1 < kRows ? fmt::format("{:x}", *frame->caller) : "",
                      frame->follows_hole, frame->out_of_reach, printable(frame->exception));
  }
  return (row + std::string(kRowSize, ' ')).substr(0, kRowSize);
}

ScriptLink::Hit ScriptLink::judge(const Place& place, Way way) {
  if (!goal_ || goal_->way != way || goal_->address != place.address) return Hit::kOrdinary;
  const uint64_t wanted = goal_->frame;
  const std::optional<FrameView> frame = session_.stacks.frame(place, 0);
  const bool reached = frame && frame->id == wanted;
  if (way == Way::kForward) return reached ? Hit::kEndOfFinish : Hit::kOrdinary;
  return reached ? Hit::kOrdinary : Hit::kOtherFrame;
}

}  // namespace unspool::replay
