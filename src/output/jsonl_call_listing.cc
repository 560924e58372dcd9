#include <string_view>

#include "output/call_listing.h"
#include "output/json.h"
#include "output/put.h"

namespace unspool {
namespace {

// In the order of Entered, and of Left.
constexpr std::string_view kEntered[] = {"call",      "tail_call", "inlined",
                                         "exception", "handler",   "already_running"};
constexpr std::string_view kLeft[] = {"returned", "tail_call", "unwound", "suspended",
                                      "end_of_trace"};

class JsonlCallListing final : public CallListing {
 public:
  JsonlCallListing(const Capture& capture, Sink& sink, const CallOptions& options)
      : CallListing(capture, sink, options) {
    for (const SourceInfo& source : sources_) source_names_.push_back(json_string(source.name));
  }

 private:
  void put_call(const Step& step, CallTime now) override {
    begin_line(R"({"kind":"call","source":)", step, now);
    put_function(step.function,
                 step.replaces ? "tail_call" : kEntered[static_cast<size_t>(step.entered)]);
    out_ << (step.resumed ? ",\"resumed\":true}\n" : "}\n");
  }

  void put_return(const Step& step, CallTime now, const Cost& cost) override {
    begin_line(R"({"kind":"return","source":)", step, now);
    put_function(step.function, kLeft[static_cast<size_t>(step.left)]);
    out_ << R"(,"instructions":)" << Decimal{cost.instructions};
    if (cost.duration.unit != TimeUnit::kNone)
      out_ << R"(,"duration":)" << Decimal{cost.duration.value};
    if (const auto duration = cost.nanoseconds) out_ << R"(,"duration_ns":)" << Decimal{*duration};
    out_ << (step.away ? ",\"not_traced\":true}\n" : "}\n");
  }

  void put_gap(const Step& step, CallTime now, const Fault& fault) override {
    begin_line(R"({"kind":"fault","source":)", step, now);
    out_ << R"(,"cause":")" << name(fault.cause) << R"(","text":)" << json_string(explain(fault))
         << "}\n";
  }

  void begin_line(std::string_view head, const Step& step, CallTime now) {
    out_ << head << source_names_[step.source] << R"(,"offset":)" << Decimal{step.offset};
    if (!has_version_) [[unlikely]] {
      out_ << R"(,"version":)" << Decimal{kJsonVersion};
      has_version_ = true;
    }
    out_ << R"(,"track":)" << Decimal{step.track};
    if (step.thread != 0) {
      const Thread& thread = capture_.thread(step.thread);
      if (thread.pid >= 0) out_ << R"(,"pid":)" << Decimal{static_cast<uint64_t>(thread.pid)};
      if (thread.tid >= 0) out_ << R"(,"tid":)" << Decimal{static_cast<uint64_t>(thread.tid)};
    } else if (const Context& context = context_of(step.track); context.has_context_id) {
      out_ << R"(,"context_id":")" << Hex{context.context_id} << "\"";
    }
    out_ << R"(,"depth":)" << Decimal{step.depth} << R"(,"instruction":)"
         << Decimal{step.instruction};
    if (now.unit == TimeUnit::kTicks) out_ << R"(,"time":")" << Hex{now.value} << "\"";
    if (now.unit == TimeUnit::kCycles) out_ << R"(,"cycles":)" << Decimal{now.value};
    if (const auto time = nanoseconds(now, step.source)) out_ << R"(,"time_ns":)" << Decimal{*time};
    if (now.interpolated) out_ << R"(,"interpolated":true)";
  }

  void put_function(FunctionId id, std::string_view how) {
    if (id >= names_.size()) names_.resize(id + 1);
    if (names_[id].empty())
      names_[id] = R"(,"function":)" + json_string(functions_[id].name) + R"(,"how":")";
    out_ << names_[id] << how << "\"";
  }

  std::vector<std::string> source_names_;
  std::vector<std::string> names_;  // by function
  bool has_version_ = false;
};

}  // namespace

std::unique_ptr<Listing> jsonl_call_listing(const Capture& capture, Sink& sink,
                                            const CallOptions& options) {
  return std::make_unique<JsonlCallListing>(capture, sink, options);
}

}  // namespace unspool
