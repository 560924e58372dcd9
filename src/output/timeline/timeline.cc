// The budget is met by writing: a writer's output is measured, and thrown away, until it fits.
#include "unspool/timeline.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <utility>

#include "analysis/timeline/record.h"
#include "output/timeline/writers.h"

namespace unspool {
namespace {

struct Writer {
  void (*write)(const timeline::Sheet& sheet, Sink& sink);
  uint64_t least_call_bytes;
};

// In the order of TimelineFormat.
constexpr Writer kWriters[] = {
    {timeline::write_perfetto, 28}, {timeline::write_chrome, 64}, {timeline::write_vcd, 20}};

struct Trial {
  size_t count;
  uint64_t bytes;
};

// A count that fills most of `room` and no more, or else that of `all` if it fits.
size_t fit(Trial all, uint64_t room, const std::function<uint64_t(size_t)>& measure) {
  if (all.bytes <= room) return all.count;
  Trial low{0, measure(0)};
  Trial high = all;
  for (int round = 0; high.count - low.count > 1 && low.bytes < room - room / 8; ++round) {
    // Size is nearly proportional to count. Where it is not, halving takes over.
    const uint64_t aim = room - room / 16;
    const double share = round < 3 ? static_cast<double>(aim - low.bytes) /
                                         static_cast<double>(high.bytes - low.bytes)
                                   : 0.5;
    const auto step = static_cast<size_t>(share * static_cast<double>(high.count - low.count));
    const size_t count = std::clamp(low.count + step, low.count + 1, high.count - 1);
    const Trial trial{count, measure(count)};
    (trial.bytes <= room ? low : high) = trial;
  }
  return low.count;
}

// Tries a record out with so many of its calls and marks.
class Gauge {
 public:
  Gauge(const timeline::Record& record, const Writer& writer, uint64_t budget)
      : record_(record), writer_(writer), budget_(budget) {}

  // The last to be tried is nearly always the one that is written.
  [[nodiscard]] timeline::Sheet& sheet(size_t calls, size_t marks) {
    if (!sheet_ || counts_ != std::pair(calls, marks)) {
      sheet_.reset();
      sheet_ = lay_out(record_, calls, marks);
      counts_ = {calls, marks};
    }
    return *sheet_;
  }

  [[nodiscard]] uint64_t measure(size_t calls, size_t marks) {
    const auto [known, is_new] = sizes_.try_emplace({calls, marks}, 0);
    uint64_t& size = known->second;
    if (!is_new) return size;
    Sink counter([&size](std::string_view bytes) { size += bytes.size(); });
    writer_.write(sheet(calls, marks), counter);
    counter.flush();
    return size;
  }

  // If they are sure to be too many, a guess will do, and takes far less memory.
  [[nodiscard]] uint64_t with_all_calls(size_t marks) {
    constexpr size_t kOneIn = 16;
    const size_t calls = record_.calls.size();
    const uint64_t base = measure(0, marks);
    if (calls < kOneIn || (calls == record_.calls.seen() &&
                           base + calls * writer_.least_call_bytes <= budget_ + kNoteBytes))
      return measure(calls, marks);
    const uint64_t some = std::max(measure(calls / kOneIn, marks), base);
    return std::max(base + (some - base) * kOneIn, budget_ + 1);
  }

 private:
  // With no calls, a sheet has a note that they were folded, and a track for it.
  static constexpr uint64_t kNoteBytes = 512;
  using Counts = std::pair<size_t, size_t>;

  const timeline::Record& record_;
  const Writer& writer_;
  uint64_t budget_;
  std::map<Counts, uint64_t> sizes_;
  std::optional<timeline::Sheet> sheet_;
  Counts counts_;
};

}  // namespace

struct Timeline::State {
  explicit State(const TimelineOptions& chosen)
      : options(chosen),
        writer(kWriters[static_cast<size_t>(chosen.format)]),
        record{timeline::CallPool(chosen.budget / writer.least_call_bytes + 1),
               timeline::MarkPool(chosen.budget)} {}

  TimelineOptions options;
  Writer writer;
  timeline::Record record;
};

Timeline::Timeline(const TimelineOptions& options) : state_(std::make_unique<State>(options)) {}

Timeline::~Timeline() = default;

Account Timeline::add(const Capture& capture, const TimelineInput& input, ReadOptions options) {
  return timeline::record(capture, input, std::move(options), state_->options.inlined,
                          state_->record);
}

uint64_t Timeline::size() const { return state_->record.findings; }

std::vector<std::string> Timeline::write(Sink& sink) const {
  const State& state = *state_;
  const uint64_t budget = state.options.budget;
  size_t calls = state.record.calls.size();
  size_t marks = state.record.marks.size();
  Gauge gauge(state.record, state.writer, budget);
  uint64_t bytes = gauge.with_all_calls(marks);
  if (bytes > budget) {
    // Each of the two has a claim to half, and to what the other leaves.
    const uint64_t mark_bytes = gauge.measure(0, marks);
    const uint64_t call_bytes = bytes - std::min(bytes, mark_bytes);
    const size_t fewer = fit({marks, mark_bytes}, budget - std::min(call_bytes, budget / 2),
                             [&](size_t count) { return gauge.measure(0, count); });
    if (fewer != marks && calls != 0) bytes = gauge.with_all_calls(fewer);
    marks = fewer;
    if (calls != 0) {
      calls =
          fit({calls, bytes}, budget, [&](size_t count) { return gauge.measure(count, marks); });
    }
  }
  timeline::Sheet& sheet = gauge.sheet(calls, marks);
  state.writer.write(sheet, sink);
  return std::move(sheet.notes);
}

}  // namespace unspool
