// What each of GDB's requests means. Packets here are data alone, with no frame around them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "replay/packets.h"
#include "replay/script_link.h"
#include "replay/session.h"

namespace unspool::replay {

class Requests {
 public:
  using Replies = std::vector<std::string>;

  Requests(const Capture& capture, const ReadOptions& options) : session_(capture, options) {}

  // None yet, for a request that starts a move. Neither throws.
  [[nodiscard]] Replies answer(std::string_view packet);
  [[nodiscard]] Replies run();
  void interrupt();

  [[nodiscard]] bool running() const { return move_.has_value(); }
  [[nodiscard]] bool finished() const { return finished_; }
  [[nodiscard]] const Session& session() const { return session_; }

 private:
  // Nothing if the reply comes later, or never.
  using Reply = std::optional<std::string>;

  Reply dispatch(std::string_view packet);
  Reply query(std::string_view packet);
  Replies replies(Reply last);
  void say(std::string_view text);
  [[nodiscard]] std::string stop_reply(int signal, std::string_view reason = "") const;

  void choose_thread(Arguments arguments);
  Reply resume(const Plan& plan, std::optional<uint64_t> thread);
  Reply resume_threads(Arguments arguments);
  Reply arrive(const Arrival& arrival);
  std::string set_breakpoint(bool insert, Arguments arguments);
  std::string read_memory(Arguments arguments);
  std::string transfer(Arguments arguments);
  std::optional<std::string> document(std::string_view object, std::string_view annex);
  std::string btrace(std::string_view annex);

  Session session_;
  ScriptLink script_{session_};
  Replies said_;
  bool finished_ = false;
  std::optional<uint64_t> thread_to_move_;  // but by vCont; GDB says it only when it changes
  std::optional<Move> move_;
  Plan plan_;  // of the latest move
  std::string document_name_;
  std::string document_;                              // that is being read in parts
  std::map<uint32_t, std::optional<Place>> btraces_;  // by thread, if enabled: where last sent
  bool hinted_ = false;
};

}  // namespace unspool::replay
