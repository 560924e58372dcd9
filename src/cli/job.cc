#include "cli/job.h"

#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <future>

#include "cli/inputs.h"
#include "cli/interrupt.h"
#include "unspool/summary.h"

namespace unspool::cli {
namespace {

constexpr std::string_view kAskDoctor =
    "`unspool doctor`, with the same input and options, looks for the cause and a command that "
    "works";

// Under the account of a run that lost most of its trace.
bool pointed_to_doctor(const Account& account) {
  return account.lost_bytes != 0 && 2 * account.lost_bytes >= account.scanned_bytes;
}

Capture open(const Request& request) {
  return blaming_options([&] { return open_interruptibly(request); });
}

Capture open_first(const Request& request, bool binary) {
  const std::string& symfs = request.open.symfs;
  if (std::error_code ignored; !symfs.empty() && !std::filesystem::is_directory(symfs, ignored))
    say("warning: --symfs " + symfs + " is not a directory, so nothing will be found under it");
  if (Capture::is_stream(request.input)) check_destination(request.output, binary);
  return open(request);
}

size_t usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

const std::string& checked_output(const Request& request, const Capture& capture) {
  std::vector<std::string> inputs(capture.files().begin(), capture.files().end());
  inputs.push_back(request.input);
  for (const ImageInfo& image : capture.code().images()) inputs.push_back(image.path);
  refuse_input_as_output(request.output, inputs);
  return request.output;
}

// A few bytes lost before the first synchronisation point are no reason for an empty result.
bool explains_absence(const Account& account) {
  const auto about_code = [](const Loss& loss) { return loss.first.has_address; };
  return account.faults != 0 && (2 * account.lost_bytes >= account.scanned_bytes ||
                                 std::ranges::any_of(account.losses, about_code));
}

}  // namespace

Job::Job(const Request& request, bool binary)
    : request_(request),
      capture_(open_first(request, binary)),
      destination_(checked_output(request, capture_)),
      sink_([this](std::string_view bytes) {
        if (destination_.may_be_watched()) progress_.stop();
        destination_.write(bytes);
      }) {
  if (binary) refuse_binary_on_terminal(destination_);
  if (request.strict || request.has_verdict) destination_.outlive_reader();
  warn_of_problems();
}

// Those of a live capture come as it is read.
void Job::warn_of_problems() {
  constexpr size_t kShown = 5;
  const std::span<const Problem> problems = capture_.problems();
  for (; warned_ < std::min(problems.size(), kShown); ++warned_)
    say("warning: " + problems[warned_].message());
  if (warned_ == kShown && problems.size() > kShown) {
    say(capture_.is_live()
            ? "warning: and more, which are not shown"
            : fmt::format("warning: and {} more; `unspool info --format json` lists them all",
                          problems.size() - kShown));
    ++warned_;
  }
}

bool Job::colour() const { return use_colour(request_.colour, destination_.descriptor()); }

ReadOptions Job::read_options() {
  return {.threads = request_.threads,
          .progress = [this](uint64_t done, uint64_t total) { progress_.update(done, total); },
          .before_waiting =
              [this] {
                sink_.flush();
                warn_of_problems();
              }};
}

Status Job::list(Listing& listing, const ReadOptions& options, std::string_view subject,
                 std::string_view remedy) {
  Reader reader = capture_.read(options);
  while (const auto batch = reader.next()) {
    listing.write(*batch);
    if (destination_.has_lost_reader() && capture_.is_live()) break;  // it may never end
  }
  listing.finish();
  note_source(listing.source());
  const Account account = reader.account();
  const Status status = listing.answered() ? finish(account) : give_up(account, subject, remedy);
  if (const uint64_t count = listing.instructions_left_out())
    say(fmt::format("instructions left out, since the trace counts them but gives no path: {}",
                    count));
  return status;
}

void Job::note_source(const EmbeddedSource& source) {
  std::vector<std::string> files = source.files;
  for (const Problem& problem : source.withheld) files.push_back(problem.place);
  refuse_input_as_output(request_.output, files);
  // A line for each cause.
  for (std::vector<Problem> rest = source.withheld; !rest.empty();) {
    const Problem first = rest.front();
    const size_t count = std::erase_if(rest, [&](auto& each) { return each.cause == first.cause; });
    note(fmt::format("no text from {} source file{} {}", count, count == 1 ? "," : "s, such as",
                     first.message()));
  }
}

bool Job::next_input(const Account& account) {
  if (inputs_done_ == request_.more_inputs.size()) return false;
  move_on(account, [this] { return open(request_); });
  return true;
}

void Job::move_on(const Account& account, const std::function<Capture()>& open_next) {
  if (account.faults != 0 || capture_.problems().size() > warned_) close_with(account);
  request_.input = request_.more_inputs[inputs_done_++];
  capture_ = open_next();
  checked_output(request_, capture_);
  warned_ = 0;
  warn_of_problems();
}

Account Job::sum_inputs(const std::function<Share(const Capture&, const ReadOptions&)>& read,
                        std::string_view subject, std::string_view remedy) {
  const auto take = [&](const Share& share) {
    if (share.empty) give_up(share.account, subject, remedy);
    share.add();
    return share.account;
  };
  const std::vector<std::string>& more = request_.more_inputs;
  const size_t threads = request_.threads != 0 ? request_.threads : usable_cores();
  const size_t at_once = std::min(threads, more.size() + 1);
  Account account;
  // Ctrl-C ends one stream at a time.
  if (at_once == 1 || Capture::is_stream(input()) ||
      std::ranges::any_of(more, Capture::is_stream)) {
    do account = take(read(capture_, read_options()));
    while (next_input(account));
    return account;
  }

  const ReadOptions options{.threads = static_cast<unsigned>((threads + at_once - 1) / at_once)};
  Request blank = request_;
  blank.more_inputs.clear();
  struct Ahead {
    std::shared_future<Capture> capture;
    std::future<Share> share;
  };
  std::deque<Ahead> ahead;
  const auto start = [&](size_t index) {
    Request one = blank;
    if (index != 0) one.input = more[index - 1];
    const std::shared_future<Capture> capture =
        index == 0 ? std::async(std::launch::deferred, [first = capture_] { return first; })
                   : std::async(std::launch::async, [one] { return open(one); });
    ahead.push_back({capture, std::async(std::launch::async,
                                         [&, capture] { return read(capture.get(), options); })});
  };
  for (size_t index = 0; index < at_once; ++index) start(index);
  for (size_t index = 0; index <= more.size(); ++index) {
    if (index != 0) move_on(account, [&] { return ahead.front().capture.get(); });
    const Share share = ahead.front().share.get();
    ahead.pop_front();
    if (index + at_once <= more.size()) start(index + at_once);
    account = take(share);
    progress_.update(index + 1, more.size() + 1);
  }
  return account;
}

Account Job::count_inputs(bool targets,
                          const std::function<void(const Capture&, const Counts&)>& add) {
  return sum_inputs([&](const Capture& capture, ReadOptions options) {
    options.time = false;
    options.targets = targets;
    const auto counts = std::make_shared<const Counts>(capture.count(options));
    return Share{counts->account, counts->ranges.empty(), [&, counts] { add(capture_, *counts); }};
  });
}

void Job::close_with(const Account& account) {
  faults_ += account.faults;
  sink_.flush();
  progress_.stop();
  warn_of_problems();
  Sink errors(write_to_stderr);
  write_account(capture_, account, errors, use_colour(request_.colour, STDERR_FILENO));
  errors.flush();
  if (pointed_to_doctor(account)) say(kAskDoctor);
}

Status Job::finish(const Account& account) {
  close_with(account);
  for (const std::string& text : notes_) say(text);
  if (request_.strict && faults_ != 0) {
    if (destination_.replaces_file())
      say(request_.output + " was not written, because of --strict");
    return Status::kGaps;
  }
  if (!cut_short_) destination_.commit();
  return Status::kDone;
}

Status Job::give_up(const Account& account, std::string_view subject, std::string_view remedy) {
  close_with(account);
  Problem problem{request_.input, fmt::format("no {} could be decoded", subject),
                  "the gaps above say why"};
  if (capture_.trace_bytes() == 0) {
    problem.cause = "the trace is empty";
    problem.remedy = "check that tracing was on, and flushed before the buffer was read";
  } else if (!explains_absence(account)) {
    problem.cause = fmt::format(
        "{} holds no {}", account.faults == 0 ? "the trace" : "the rest of the trace", subject);
    problem.remedy =
        !remedy.empty() ? remedy : "`unspool info` and `unspool packets` show what it does hold";
  }
  if (capture_.trace_bytes() != 0 && !pointed_to_doctor(account)) say(kAskDoctor);
  throw Error(problem);
}

}  // namespace unspool::cli
