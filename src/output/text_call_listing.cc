#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <string_view>

#include "analysis/places.h"
#include "output/call_listing.h"
#include "output/put.h"
#include "output/style.h"
#include "unspool/text.h"

namespace unspool {
namespace {

// These write a number so that it ends at `end`, and return its start.
char* put_digits_before(char* end, uint64_t value, int least) {
  for (; value != 0 || least > 0; value /= 10, --least)
    *--end = static_cast<char>('0' + value % 10);
  return end;
}

char* put_grouped_before(char* end, uint64_t value) {
  for (; value >= 1000; value /= 1000) {
    end = put_digits_before(end, value % 1000, 3);
    *--end = ',';
  }
  return put_digits_before(end, value, 1);
}

class TextCallListing final : public CallListing {
 public:
  TextCallListing(const Capture& capture, Sink& sink, const CallOptions& options)
      : CallListing(capture, sink, options), palette_(Palette::of(options.colour)) {}

 private:
  static constexpr uint32_t kIndentedLevels = 40;
  static constexpr size_t kCostWidth = 15;

  struct Call {
    Step step;
    CallTime moment;
  };

  // A call that makes none takes one line, so each waits to see what follows it.
  void put_call(const Step& step, CallTime now) override {
    open_waiting();
    waiting_ = {step, now};
  }

  void put_return(const Step& step, CallTime now, const Cost& cost) override {
    if (waiting_ && waiting_->step.track == step.track) {
      begin_line(waiting_->step, waiting_->moment, &cost);
      waiting_.reset();
      out_ << name_of(step.function);
      put_note(note_of_call(step));
    } else {
      open_waiting();
      begin_line(step, now, &cost);
      out_ << "} " << name_of(step.function);
    }
    put_note(step.away ? "not traced" : "");
    put_note(note_of_return(step.left));
    out_ << "\n";
  }

  void put_gap(const Step& step, CallTime now, const Fault& fault) override {
    open_waiting();
    begin_line(step, now, nullptr);
    out_ << palette_.red << "!! " << explain(fault) << palette_.plain << "\n";
  }

  void open_waiting() {
    if (!waiting_) return;
    begin_line(waiting_->step, waiting_->moment, nullptr);
    out_ << name_of(waiting_->step.function) << " {";
    put_note(note_of_call(waiting_->step));
    out_ << "\n";
    waiting_.reset();
  }

  static std::string_view note_of_call(const Step& step) {
    if (step.resumed) return "resumed";
    if (step.replaces) return "tail call";
    if (step.entered == Entered::kInlined) return "inlined";
    if (step.entered == Entered::kHandler) return "handler";
    return step.entered == Entered::kUnseen ? "already running" : "";
  }

  static std::string_view note_of_return(Left how) {
    if (how == Left::kUnwound) return "unwound";
    if (how == Left::kSuspended) return "suspended";
    return how == Left::kEndOfTrace ? "trace ends" : "";
  }

  void put_note(std::string_view note) {
    if (!note.empty()) out_ << palette_.dim << "  (" << note << ")" << palette_.plain;
  }

  const std::string& name_of(FunctionId id) {
    if (id >= names_.size()) names_.resize(id + 1);
    if (names_[id].empty()) {
      const Function& function = functions_[id];
      names_[id] = printable(function.name);
      if (function.kind == FunctionKind::kException)
        names_[id] = fmt::format("{}{}{}", palette_.yellow, names_[id], palette_.plain);
    }
    return names_[id];
  }

  void begin_line(const Step& step, CallTime now, const Cost* cost) {
    const std::optional<uint64_t> time = nanoseconds(now, step.source);
    const std::string_view unit = time                            ? "ns"
                                  : now.unit == TimeUnit::kTicks  ? "ticks"
                                  : now.unit == TimeUnit::kCycles ? "cycles"
                                                                  : "";
    // The columns are written from the right, over spaces.
    char columns[160];
    std::memset(columns, ' ', sizeof columns);
    char* const end = std::end(columns);
    char* at = end - 2;
    const auto close_column = [&](char* start, bool interpolated, size_t width) {
      if (interpolated) *--start = '~';
      at = std::min(start - 1, at - width);
    };
    if (unit_ != unit) [[unlikely]]
      put_heading(unit, time.value_or(now.value));
    close_column(cost != nullptr ? put_grouped_before(at, cost->instructions) : at, false,
                 kCostWidth);
    if (!unit.empty()) {
      const CallTime duration = cost != nullptr ? cost->duration : CallTime{};
      const uint64_t value = cost != nullptr ? cost->nanoseconds.value_or(duration.value) : 0;
      close_column(duration.unit != TimeUnit::kNone ? put_grouped_before(at, value) : at,
                   duration.interpolated, kCostWidth);
      close_column(time ? put_seconds_before(at, *time) : put_digits_before(at, now.value, 1),
                   now.interpolated, time_width_);
    }
    if (step.track != track_ || step.source != source_ || step.thread != thread_) [[unlikely]]
      put_track(step);
    out_.write({at, end});
    if (step.depth >= kIndentedLevels) [[unlikely]]
      out_ << "+" << Decimal{step.depth - step.depth % kIndentedLevels} << " ";
    out_ << Padding{0, size_t{2} * (step.depth % kIndentedLevels)};
  }

  static char* put_seconds_before(char* end, uint64_t time) {
    constexpr uint64_t kBillion = 1'000'000'000;
    end = put_digits_before(end, time % kBillion, 9);
    *--end = '.';
    return put_digits_before(end, time / kBillion, 1);
  }

  void put_heading(std::string_view unit, uint64_t time) {
    unit_ = unit;
    time_width_ = std::max<size_t>(std::to_string(time).size() + 4, kCostWidth);
    out_ << palette_.bold;
    if (!unit.empty()) {
      out_ << fmt::format("{:>{}}{:>{}}", fmt::format("time ({})", unit == "ns" ? "s" : unit),
                          time_width_, fmt::format("took ({})", unit), kCostWidth);
    }
    out_ << fmt::format("{:>{}}  call", "instructions", kCostWidth) << palette_.plain << "\n";
  }

  void put_track(const Step& step) {
    const bool first = track_ == UINT32_MAX;
    track_ = step.track;
    source_ = step.source;
    thread_ = step.thread;
    if (first && sources_.size() == 1 && step.thread == 0) return;
    out_ << palette_.blue << "-- " << printable(sources_[step.source].name);
    const Context& context = context_of(step.track);
    if (step.thread != 0) {
      out_ << ": " << printable(thread_title(capture_.thread(step.thread)));
    } else {
      if (context.has_context_id) out_ << ": context ID " << Hex{context.context_id};
      if (context.has_vmid)
        out_ << (context.has_context_id ? ", VMID " : ": VMID ") << Hex{context.vmid};
    }
    out_ << palette_.plain << "\n";
  }

  const Palette palette_;
  std::vector<std::string> names_;  // by function
  std::optional<Call> waiting_;
  // These are what the latest headings said.
  std::optional<std::string_view> unit_;
  size_t time_width_ = 0;
  uint32_t track_ = UINT32_MAX;
  uint32_t source_ = 0;
  uint32_t thread_ = 0;
};

}  // namespace

std::unique_ptr<Listing> text_call_listing(const Capture& capture, Sink& sink,
                                           const CallOptions& options) {
  return std::make_unique<TextCallListing>(capture, sink, options);
}

}  // namespace unspool
