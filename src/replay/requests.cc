#include "replay/requests.h"

#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <utility>

#include "replay/documents.h"
#include "replay/host_files.h"
#include "unspool/text.h"

namespace unspool::replay {
namespace {

constexpr const char* kOk = "OK";
constexpr const char* kRefused = "E01";
constexpr const char* kUnsupported = "";

// As GDB numbers them. With none, it says only that the program stopped.
constexpr int kNoSignal = 0;
constexpr int kInterruptSignal = 2;
constexpr int kTrapSignal = 5;

constexpr std::string_view kFeatures =
    "QStartNoAckMode+;ReverseStep+;ReverseContinue+;swbreak+;hwbreak+;vContSupported+;"
    "qXfer:features:read+;qXfer:threads:read+;qXfer:libraries:read+;qXfer:libraries-svr4:read+;"
    "qXfer:exec-file:read+;qXfer:traceframe-info:read+";
constexpr std::string_view kBtraceFeatures =
    ";Qbtrace:bts+;Qbtrace:off+;qXfer:btrace:read+;qXfer:btrace-conf:read+";

constexpr std::string_view kScriptHint =
    "For bt, next and finish, GDB needs the script that `unspool replay --script` prints.\n";

// Nothing for "any" and "all".
std::optional<uint64_t> thread_id(std::string_view text) {
  if (text == "-1") return std::nullopt;
  const uint64_t id = Arguments(text).number();
  return id != 0 ? std::optional(id) : std::nullopt;
}

// One action of vCont.
std::pair<Plan, std::optional<uint64_t>> parse_action(Arguments arguments) {
  const std::string_view action = arguments.word(":");
  Plan plan{.step = !action.starts_with('c') && !action.starts_with('C')};
  Arguments values(action.substr(std::min<size_t>(action.size(), 1)));
  if (action.starts_with('r')) {
    plan.stay_from = values.number(",");
    plan.stay_to = values.number();
  } else if (action.starts_with('C') || action.starts_with('S')) {
    values.number();
  } else if (action != "c" && action != "s") {
    throw Refusal();
  }
  return {plan, arguments.empty() ? std::nullopt : thread_id(arguments.word())};
}

}  // namespace

Requests::Replies Requests::answer(std::string_view packet) {
  if (running()) return {kRefused};
  try {
    return replies(dispatch(packet));
  } catch (const Refusal&) {
    return replies(kRefused);
  } catch (const std::exception& error) {
    return replies("E." + escaped(printable(error.what())));
  }
}

Requests::Replies Requests::run() {
  if (!move_) return {};
  try {
    const std::optional<Arrival> arrival = move_->advance();
    if (!arrival) return {};
    move_.reset();
    return replies(arrive(*arrival));
  } catch (const std::exception& error) {
    move_.reset();
    say(printable(error.what()) + "\n");
    return replies(stop_reply(kNoSignal));
  }
}

void Requests::interrupt() {
  if (move_) move_->interrupt();
}

Requests::Replies Requests::replies(Reply last) {
  if (!last) return {};
  said_.push_back(std::move(*last));
  return std::exchange(said_, {});
}

// GDB takes it only before a stop reply, or the reply to `monitor`.
void Requests::say(std::string_view text) {
  if (!text.empty()) said_.push_back("O" + in_hex(part_of(text, 0, text.size())));
}

std::string Requests::stop_reply(int signal, std::string_view reason) const {
  return fmt::format("T{:02x}{}{:02x}:{};thread:{:x};", signal, reason, session_.machine.pc,
                     session_.machine.spell(session_.place().address), session_.thread().id);
}

Requests::Reply Requests::dispatch(std::string_view packet) {
  if (packet.empty()) return kUnsupported;
  Arguments arguments(packet.substr(1));
  const Machine& machine = session_.machine;
  const bool takes_none = packet[0] == '?' || packet[0] == 'g' || packet[0] == 'k';
  if (takes_none && !arguments.empty()) throw Refusal();
  switch (packet[0]) {
    case '?':
      return stop_reply(kTrapSignal);
    case 'g':  // the first register; GDB asks for the others one by one
      return machine.spell_unknown();
    case 'p':
      return arguments.number() == machine.pc ? machine.spell(session_.place().address)
                                              : machine.spell_unknown();
    case 'm':
      return read_memory(arguments);
    case 'G':
    case 'P':
    case 'M':
    case 'X':
      throw Refusal();
    case 'H':
      choose_thread(arguments);
      return kOk;
    case 'T':
      return session_.has_thread(arguments.number()) ? kOk : kRefused;
    case 'Z':
    case 'z':
      return set_breakpoint(packet[0] == 'Z', arguments);
    case 'C':
    case 'S':
      arguments.number(";");  // a signal, which cannot be delivered
      [[fallthrough]];
    case 'c':
    case 's':
      if (!arguments.empty()) throw Refusal();  // an address to go on from
      return resume({.step = packet[0] == 's' || packet[0] == 'S'}, thread_to_move_);
    case 'b':
      if (packet != "bs" && packet != "bc") throw Refusal();
      return resume({.way = Way::kBackward, .step = packet == "bs"}, thread_to_move_);
    case 'D':
      if (!arguments.word(";").empty()) throw Refusal();
      if (packet.size() > 1) arguments.number();  // a process
      finished_ = true;
      return kOk;
    case 'k':
      finished_ = true;
      return std::nullopt;
    default:
      return query(packet);
  }
}

Requests::Reply Requests::query(std::string_view packet) {
  Arguments arguments(packet);
  const std::string_view name = arguments.word(":;,");
  const bool has_btrace = session_.machine.has_btrace;
  if (name == "qSupported")
    return fmt::format("PacketSize={:x};{}{}", kMaxPacket, kFeatures,
                       has_btrace ? kBtraceFeatures : "");
  if (name == "qAttached") return "1";
  if (name == "qC") return fmt::format("QC{:x}", session_.thread().id);
  if (name == "qXfer") return transfer(arguments);
  if (name == "qUnspool") return script_.answer(arguments);
  if (name == "vFile") return serve_file(session_.program, arguments);
  if (name == "vCont?") return "vCont;c;C;s;S;r";
  if (name == "vCont") return resume_threads(arguments);
  if (name == "vKill") return dispatch(fmt::format("D;{:x}", arguments.number()));
  if (name == "qOffsets") {
    const std::optional<Module>& executable = session_.program.executable();
    if (!executable || executable->bias == 0) return kUnsupported;
    return fmt::format("TextSeg={:x}", session_.program.base(*executable));
  }
  if (name == "qRcmd") {
    std::string said;
    const bool done = session_.monitor(arguments.text(), said);
    say(said);
    return done ? kOk : kRefused;
  }
  if (name == "Qbtrace" && has_btrace) {
    const std::string_view format = arguments.word();
    if (format != "bts" && format != "off") throw Refusal();
    btraces_.erase(session_.thread().id);
    if (format == "bts") btraces_.try_emplace(session_.thread().id);
    return kOk;
  }
  // GDB has memory that is <unavailable> in any trace frame but -1, and refuses to move in those
  // from 0 up. The script selects this one, which leaves it free to move.
  if (name == "QTFrame") return arguments.number() == UINT32_MAX ? "F-1" : "F-2";
  return kUnsupported;
}

void Requests::choose_thread(Arguments arguments) {
  const std::string_view text = arguments.word();
  if (!text.starts_with('g') && !text.starts_with('c')) throw Refusal();
  const std::optional<uint64_t> id = thread_id(text.substr(1));
  if (id && !session_.has_thread(*id)) throw Refusal();
  if (text[0] == 'c')
    thread_to_move_ = id;
  else if (id)
    session_.select(*id);
}

Requests::Reply Requests::resume(const Plan& plan, std::optional<uint64_t> thread) {
  if (thread) session_.select(*thread);
  plan_ = plan;
  plan_.stops_at_gaps = session_.stops_at_gaps;
  move_.emplace(session_.place(), plan_, session_.breakpoints);
  return std::nullopt;
}

// One thread moves at a time, so the first action is the only one.
Requests::Reply Requests::resume_threads(Arguments arguments) {
  const auto [plan, thread] = parse_action(Arguments(arguments.word(";")));
  while (!arguments.empty()) parse_action(Arguments(arguments.word(";")));
  return resume(plan, thread);
}

Requests::Reply Requests::arrive(const Arrival& arrival) {
  using Hit = ScriptLink::Hit;
  session_.go(arrival.place);
  const Hit hit =
      arrival.halt == Halt::kBreakpoint ? script_.judge(arrival.place, plan_.way) : Hit::kOrdinary;
  if (hit == Hit::kOtherFrame && !plan_.step) return resume(plan_, std::nullopt);
  if (!script_.is_loaded() && !std::exchange(hinted_, true)) say(kScriptHint);
  say(session_.explain(arrival, plan_.way));
  switch (arrival.halt) {
    case Halt::kStepped:
      return stop_reply(kTrapSignal);
    case Halt::kBreakpoint:
      return hit == Hit::kEndOfFinish ? stop_reply(kNoSignal)
                                      : stop_reply(kTrapSignal, "swbreak:;");
    case Halt::kInterrupted:
      return stop_reply(kInterruptSignal);
    case Halt::kNoMoreHistory:
      return stop_reply(kTrapSignal,
                        plan_.way == Way::kForward ? "replaylog:end;" : "replaylog:begin;");
    default:
      return stop_reply(kNoSignal);
  }
}

std::string Requests::set_breakpoint(bool insert, Arguments arguments) {
  const uint64_t type = arguments.number(",");
  const uint64_t address = arguments.number(",");
  arguments.number(";");
  if (type > 1) return kUnsupported;  // a watchpoint
  if (insert) return session_.breakpoints.add(address) ? kOk : kRefused;
  session_.breakpoints.remove(address);
  return kOk;
}

std::string Requests::read_memory(Arguments arguments) {
  const uint64_t address = arguments.number(",");
  const std::string record = script_.read(address);
  const std::string_view known = record.empty() ? as_text(session_.memory().read(address)) : record;
  const std::string_view part = part_of(known, 0, arguments.number());
  return part.empty() ? kRefused : in_hex(part);
}

std::string Requests::transfer(Arguments arguments) {
  const std::string_view object = arguments.word(":");
  if (arguments.word(":") != "read") throw Refusal();
  const std::string_view annex = arguments.word(":");
  const uint64_t offset = arguments.number(",");
  const uint64_t size = arguments.number();
  if (size == 0) throw Refusal();
  const std::string name = fmt::format("{}:{}", object, annex);
  if (offset == 0 || name != document_name_) {
    std::optional<std::string> text = document(object, annex);
    if (!text) return kUnsupported;
    document_ = std::move(*text);
    document_name_ = name;
  }
  const std::string_view part = part_of(document_, offset, size);
  return (offset + part.size() < document_.size() ? "m" : "l") + escaped(part);
}

std::optional<std::string> Requests::document(std::string_view object, std::string_view annex) {
  const Program& program = session_.program;
  if (object == "features" && annex != "target.xml") throw Refusal();
  if (object == "features") return target_document(session_.machine);
  if (object == "threads") return threads_document(session_);
  if (object == "libraries") return libraries_document(program);
  if (object == "libraries-svr4") return svr4_libraries_document(program);
  if (object == "traceframe-info") return memory_document(session_.memory(), script_);
  if (object == "exec-file" && !program.executable()) throw Refusal();
  if (object == "exec-file") return program.path(program.executable()->image);
  if (!session_.machine.has_btrace) return std::nullopt;
  if (object == "btrace") return btrace(annex);
  if (object != "btrace-conf") return std::nullopt;
  return fmt::format(R"(<btrace-conf version="1.0">{}</btrace-conf>)",
                     btraces_.contains(session_.thread().id) ? "<bts/>" : "");
}

// When "delta" is refused GDB asks for "new", and what it gets then replaces what it has.
std::string Requests::btrace(std::string_view annex) {
  const auto sent = btraces_.find(session_.thread().id);
  if (sent == btraces_.end() || (annex != "new" && annex != "all")) throw Refusal();
  if (annex == "new" && sent->second == session_.place()) return R"(<btrace version="1.0"/>)";
  sent->second = session_.place();
  session_.survey_back(session_.btrace_size);
  return btrace_document(session_.place(), session_.btrace_size);
}

}  // namespace unspool::replay
