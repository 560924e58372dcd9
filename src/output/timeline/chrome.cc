// Chrome's Trace Event Format. A slice is a B and an E event, and not an X: readers add an X's
// duration in floating point, and a callee would then at times end after its caller.
#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "output/json.h"
#include "output/put.h"
#include "output/timeline/writers.h"

namespace unspool::timeline {
namespace {

// Up to here, microseconds in a double are exact to the picosecond.
constexpr int64_t kLatestExact = int64_t{1} << 41;

// speedscope sorts by time, and then guesses how edges at one time nest. Where it would guess
// wrongly, the edge and those after it are put a picosecond later.
class Ties {
 public:
  void reach(int64_t time) {
    if (std::exchange(now_, time) == time) return;
    picoseconds_ = 0;
    forget();
  }
  // False if a slice that is `empty`, of no length, cannot be told apart any more.
  bool begin(std::string_view name, bool empty) {
    if (picoseconds_ == kMost) return !empty;
    if ((empty && after_begin_) || std::ranges::find(ended_, name) != ended_.end()) {
      ++picoseconds_;
      forget();
    }
    return after_begin_ = true;
  }
  void end(std::string_view name) {
    after_begin_ = false;
    ended_.push_back(name);
  }
  [[nodiscard]] unsigned picoseconds() const { return picoseconds_; }

 private:
  static constexpr unsigned kMost = 999;

  void forget() {
    after_begin_ = false;
    ended_.clear();
  }

  int64_t now_ = -1;
  unsigned picoseconds_ = 0;
  bool after_begin_ = false;
  std::vector<std::string_view> ended_;
};

class ChromeWriter {
 public:
  ChromeWriter(const Sheet& sheet, Sink& sink)
      : sheet_(sheet),
        sink_(sink),
        origin_(sheet.end < kLatestExact ? 0 : sheet.start),
        names_(sheet.functions.size()) {}

  void write() {
    sink_ << R"({"displayTimeUnit":"ns","otherData":{"origin_ns":")"
          << Decimal{static_cast<uint64_t>(origin_)} << "\"";
    for (size_t i = 0; i < sheet_.notes.size(); ++i)
      sink_ << ",\"note " << Decimal{i + 1} << "\":" << JsonText{sheet_.notes[i]};
    sink_ << "},\"traceEvents\":[";
    for (size_t i = 0; i < sheet_.groups.size(); ++i) {
      sink_ << (i == 0 ? "\n" : ",\n") << R"({"ph":"M","pid":)" << Decimal{i + 1}
            << R"(,"name":"process_name","args":{"name":)" << JsonText{sheet_.groups[i]} << "}}";
    }
    for (size_t i = 0; i < sheet_.rows.size(); ++i) {
      const Row& row = sheet_.rows[i];
      place_ = fmt::format(R"(","pid":{},"tid":{},"ts":)", row.group + 1, i + 1);
      if (row.kind == LaneKind::kCounter) {
        put_levels(row);
        continue;
      }
      open("M", origin_) << R"("thread_name","args":{"name":)" << JsonText{row.title} << "}}";
      put_slices(row);
    }
    sink_ << "\n]}\n";
  }

 private:
  // An event, up to its name.
  Sink& open(std::string_view phase, int64_t time) {
    const auto nanoseconds = static_cast<uint64_t>(time - origin_);
    sink_ << ",\n{\"ph\":\"" << phase << place_;
    char* const point = put_decimal(sink_.reserve(2 * kNumberRoom), nanoseconds / 1000);
    const uint64_t fraction = 1000 + nanoseconds % 1000;  // its leading 1 gives way to the point
    const unsigned more = ties_.picoseconds();
    sink_.commit(put_decimal(point, more == 0 ? fraction : 1000 * fraction + more));
    *point = '.';
    return sink_ << ",\"name\":";
  }

  [[nodiscard]] std::string_view name_of(const Row& row, const Bar& bar) const {
    return row.kind == LaneKind::kCalls ? sheet_.functions[bar.subject]
                                        : sheet_.details[bar.subject].mark->name;
  }

  void put_slices(const Row& row) {
    std::vector<bool> instants;  // of the open bars
    const auto begin = [&](const Bar& bar, const Bar* /*parent*/) {
      const Detail* detail = row.kind == LaneKind::kCalls ? nullptr : &sheet_.details[bar.subject];
      ties_.reach(bar.start);
      const bool empty = bar.start == bar.end;
      instants.push_back((detail != nullptr && detail->mark->is_instant()) ||
                         !ties_.begin(name_of(row, bar), empty));
      put_edge(instants.back() ? "i" : "B", bar.start, row, bar);
      if (detail == nullptr) return;
      put_arrow("f", bar, detail->arrow_in);
      put_arrow("s", bar, detail->arrow_out);
    };
    for_each_edge(row, begin, [&](const Bar& bar, const Bar* /*parent*/) {
      if (!instants.back()) {
        ties_.reach(bar.end);
        ties_.end(name_of(row, bar));
        put_edge("E", bar.end, row, bar);
      }
      instants.pop_back();
    });
    ties_ = {};
  }

  // An end repeats the name and the arguments, since speedscope knows a slice by them.
  void put_edge(std::string_view phase, int64_t time, const Row& row, const Bar& bar) {
    const Mark* mark = row.kind == LaneKind::kCalls ? nullptr : sheet_.details[bar.subject].mark;
    if (mark != nullptr) {
      open(phase, time) << JsonText{mark->name};
      put_fields(*mark);
    } else {
      std::string& name = names_[bar.subject];
      if (name.empty()) name = json_string(sheet_.functions[bar.subject]);
      open(phase, time) << name;
    }
    sink_ << (bar.interpolated && phase != "E" ? R"(,"cat":"interpolated"})" : "}");
  }

  void put_fields(const Mark& mark) {
    for (const Field& field : mark.fields) {
      sink_ << (&field == mark.fields.data() ? R"(,"args":{)" : ",") << JsonText{field.name} << ":"
            << JsonValue{field};
    }
    if (!mark.fields.empty()) sink_ << "}";
  }

  void put_arrow(std::string_view phase, const Bar& bar, uint32_t arrow) {
    if (arrow == 0) return;
    open(phase, bar.start) << R"("arrow","cat":"arrow","bp":"e","id":)" << Decimal{arrow} << "}";
  }

  void put_levels(const Row& row) {
    const std::string name = json_string(row.title);
    for (const Bar& bar : row.bars) {
      open("C", bar.start) << name << R"(,"args":{"value":)"
                           << Decimal{sheet_.details[bar.subject].mark->value} << "}}";
    }
  }

  const Sheet& sheet_;
  Sink& sink_;
  int64_t origin_;
  Ties ties_;
  std::vector<std::string> names_;  // quoted, by function
  std::string place_;               // the part of an event that its row decides
};

}  // namespace

void write_chrome(const Sheet& sheet, Sink& sink) { ChromeWriter(sheet, sink).write(); }

}  // namespace unspool::timeline
