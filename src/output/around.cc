#include "unspool/around.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/places.h"
#include "capture/selection.h"
#include "engine/seek/cut.h"
#include "engine/seek/shown_gaps.h"
#include "output/json.h"
#include "output/put.h"
#include "output/style.h"
#include "unspool/text.h"

namespace unspool {
namespace {

class Excerpts {
 public:
  Excerpts(const Capture& capture, Listing& listing)
      : capture_(*capture.data()),
        listing_(listing),
        gaps_(capture.code(), capture.sources().size()) {}

  void list(const Cursor& place, const Surroundings& surroundings) {
    Cursor from = place;
    from.move(Way::kBackward, surroundings.before);
    Cursor middle = place;
    if (place.element()->kind() != ElementKind::kRange)
      middle.to({place.mark().piece, place.mark().element + 1});
    Cursor to = middle;
    if (surroundings.after != 0) {
      if (!to.at_end() && to.element()->kind() != ElementKind::kRange) to.step(Way::kForward);
      to.move(Way::kForward, surroundings.after);
    }

    restate(from);
    const uint64_t begin = offset_ = from.element()->offset();
    list_between(from, middle.mark());
    if (surroundings.on_arrival) surroundings.on_arrival(place);
    list_between(middle, to.mark());
    const uint64_t end = std::max(to.at_end() ? offset_ : to.element()->offset(), begin);
    gaps_.close(place.source(), end);
    scanned_ += end - begin;
  }

  [[nodiscard]] Account account() const { return gaps_.account(scanned_); }

 private:
  void restate(const Cursor& at) {
    const uint64_t offset = at.element()->offset();
    const SourceInfo& info = at.capture().sources()[at.source()];
    std::vector<Element> elements;
    if (const auto time = at.timestamp()) elements.emplace_back(offset, Time{.value = *time});
    if (at.context() != Context{.thread = info.thread, .space = info.space})
      elements.emplace_back(offset, at.context());
    if (!elements.empty()) listing_.write({at.source(), elements});
  }

  void list_between(Cursor at, const Mark& end) {
    for (Mark mark = at.mark(); mark < end; mark = at.mark()) {
      Batch batch = at.piece().batch;
      const Station until =
          mark.piece == end.piece ? Station{end.element, end.instruction} : Station{UINT32_MAX};
      uint32_t thread = at.context().thread;
      std::vector<Element> kept;
      const Cutting cutting = cut(capture_.code, at.piece().context.space, batch.elements,
                                  {mark.element, mark.instruction}, until);
      for (const Element& element : cutting.elements) {
        if (element.kind() == ElementKind::kContext) thread = element.context().thread;
        if (!admits(capture_.selection, capture_.threads[thread])) continue;
        gaps_.show(batch.source, kept.emplace_back(element));
        offset_ = element.offset();
      }
      batch.elements = kept;
      if (!kept.empty()) listing_.write(batch);
      if (mark.piece == end.piece || !at.turn(Way::kForward)) break;
    }
  }

  const CaptureData& capture_;
  Listing& listing_;
  ShownGaps gaps_;
  uint64_t offset_ = 0;  // of the latest element listed
  uint64_t scanned_ = 0;
};

// A frame, or a function that is inlined in one.
struct ShownFrame {
  std::optional<uint64_t> address;
  std::string function;
  std::string file;
  uint32_t line = 0;
  bool inlined = false;
  bool exception = false;
};

struct ShownStack {
  std::vector<ShownFrame> frames;
  bool complete = false;
};

ShownStack shown_stack(Cursor place) {
  // Nothing is known to have run at a gap, so it has the stack of the instruction before.
  const Element* element = place.element();
  if (element != nullptr && element->kind() == ElementKind::kFault && !place.step(Way::kBackward))
    return {};
  const Backtrace trace = backtrace(place);
  ShownStack stack{.complete = trace.complete};
  bool has_called = false;
  for (const StackFrame& frame : trace.frames) {
    // A call's line is that of the instruction before its return address.
    std::vector<SourceFrame> sources;
    if (frame.address)
      sources = place.capture().code().frames(frame.space, *frame.address - (has_called ? 1 : 0));
    has_called = !frame.exception;
    if (sources.empty()) sources.emplace_back();
    for (const SourceFrame& source : sources) {
      const bool inlined = &source != &sources.back();
      stack.frames.push_back({frame.address, inlined ? demangle(source.function) : frame.function,
                              source.file, source.line, inlined, frame.exception});
    }
  }
  return stack;
}

}  // namespace

Account list_around(const std::vector<Cursor>& places, const Surroundings& surroundings,
                    Listing& listing) {
  if (places.empty()) return {};
  Excerpts excerpts(places.front().capture(), listing);
  for (const Cursor& place : places) {
    if (!place.at_end()) excerpts.list(place, surroundings);
  }
  listing.finish();
  return excerpts.account();
}

void write_stack_text(const Cursor& place, Sink& sink, bool colour) {
  const Palette palette = Palette::of(colour);
  const Capture& capture = place.capture();
  const ShownStack stack = shown_stack(place);
  sink << palette.bold << "Call stack";
  if (capture.sources().size() > 1)
    sink << " on " << printable(capture.sources()[place.source()].name);
  if (const Thread& thread = capture.thread(place.context().thread); thread.tid >= 0)
    sink << fmt::format(" (pid {} tid {})", thread.pid, thread.tid);
  sink << ":" << palette.plain << "\n";
  size_t number = 0;
  for (const ShownFrame& frame : stack.frames) {
    sink << fmt::format("  #{:<2} ", number++);
    if (frame.address) sink << Hex{*frame.address} << " ";
    sink << (frame.exception ? palette.yellow : palette.bold) << printable(frame.function)
         << palette.plain << (frame.inlined ? " (inlined)" : "");
    if (!frame.file.empty()) {
      sink << " at " << palette.cyan << printable(base_name(frame.file)) << ":"
           << Decimal{frame.line} << palette.plain;
    }
    sink << "\n";
  }
  if (!stack.complete) sink << palette.dim << "  outer frames unknown" << palette.plain << "\n";
}

void write_stack_jsonl(const Cursor& place, Sink& sink) {
  const ShownStack stack = shown_stack(place);
  sink << R"({"kind":"stack","source":)"
       << json_string(place.capture().sources()[place.source()].name) << R"(,"offset":)"
       << Decimal{place.at_end() ? 0 : place.element()->offset()} << R"(,"complete":)"
       << (stack.complete ? "true" : "false") << R"(,"frames":[)";
  for (const ShownFrame& frame : stack.frames) {
    sink << (&frame == stack.frames.data() ? "" : ",") << R"({"function":)"
         << json_string(frame.function);
    if (frame.address) sink << R"(,"address":")" << Hex{*frame.address} << "\"";
    if (!frame.file.empty())
      sink << R"(,"file":)" << json_string(frame.file) << R"(,"line":)" << Decimal{frame.line};
    sink << (frame.inlined ? R"(,"inlined":true)" : "")
         << (frame.exception ? R"(,"exception":true})" : "}");
  }
  sink << "]}\n";
}

}  // namespace unspool
