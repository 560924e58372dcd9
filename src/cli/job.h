#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cli/destination.h"
#include "cli/request.h"
#include "cli/terminal.h"
#include "unspool/capture.h"
#include "unspool/listing.h"
#include "unspool/sink.h"

namespace unspool::cli {

// What happens around every command's own work: opening the input and the output, progress, the
// closing account and the exit status.
class Job {
 public:
  // Throws Error, or UsageError if a `binary` result would go to a terminal.
  explicit Job(const Request& request, bool binary = false);

  [[nodiscard]] const Capture& capture() const { return capture_; }
  [[nodiscard]] const std::string& input() const { return request_.input; }
  [[nodiscard]] Sink& sink() { return sink_; }
  [[nodiscard]] bool colour() const;
  [[nodiscard]] bool on_terminal() const { return destination_.is_terminal(); }
  // With the request's threads, and progress.
  [[nodiscard]] ReadOptions read_options();

  // Closes the account of this capture and opens the request's next input. After the last it does
  // neither, and returns false: that account is for finish().
  bool next_input(const Account& account);
  void open_next_with(const OpenOptions& options) { request_.open = options; }

  // What one input gives to a sum.
  struct Share {
    Account account;
    bool empty;
    std::function<void()> add;
  };
  // Calls `read` for every input, for several at once, and then each `add` on this thread, in the
  // inputs' order and with that input open. Gives up if one is empty. Returns the last account.
  Account sum_inputs(const std::function<Share(const Capture&, const ReadOptions&)>& read,
                     std::string_view subject = "instructions", std::string_view remedy = {});
  // The same for their counts.
  Account count_inputs(bool targets, const std::function<void(const Capture&, const Counts&)>& add);

  // Reads the whole capture into `listing`, and finishes. `subject` is what the listing lists.
  Status list(Listing& listing, const ReadOptions& options, std::string_view subject,
              std::string_view remedy = {});
  // A line for standard error, which waits until the result and the account are out.
  void note(std::string text) { notes_.push_back(std::move(text)); }
  // Notes why text was left out. Throws UsageError if the result would replace one of the files.
  void note_source(const EmbeddedSource& source);
  // What is in the sink is not whole, so finish() is to replace no file. Returns whether it would.
  bool cut_short() {
    cut_short_ = true;
    return destination_.replaces_file();
  }
  // The result is in the sink.
  Status finish(const Account& account);
  // There is no result, since the trace has no `subject`: "instructions". A `remedy` is for when
  // no gap explains that.
  Status give_up(const Account& account, std::string_view subject, std::string_view remedy = {});

 private:
  void move_on(const Account& account, const std::function<Capture()>& open_next);
  void warn_of_problems();
  void close_with(const Account& account);

  Request request_;  // its `input` is the one that is open
  Capture capture_;
  Destination destination_;
  Progress progress_;
  Sink sink_;
  std::vector<std::string> notes_;
  bool cut_short_ = false;
  size_t warned_ = 0;  // problems
  size_t inputs_done_ = 0;
  uint64_t faults_ = 0;  // of the accounts that are closed
};

}  // namespace unspool::cli
