#include "analysis/diff/scene.h"

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "analysis/calls/call_tracker.h"
#include "analysis/diff/strand.h"

namespace unspool::diff {
namespace {

constexpr size_t kMaxFrames = 256;
constexpr size_t kOnwardPlaces = 3;
constexpr size_t kOnwardInstructions = 256;

bool same_line(const DiffPlace& a, const DiffPlace& b) {
  if (a.frames.empty() || b.frames.empty()) return a.function == b.function;
  return a.frames[0].line == b.frames[0].line && a.frames[0].file == b.frames[0].file;
}

class SceneFinder {
 public:
  SceneFinder(const Capture& capture, std::span<DiffCourse* const> courses)
      : code_(capture.code()),
        places_(code_),
        functions_(code_),
        tracker_(capture, functions_, observer_, false),
        number_(first_number(capture)) {
    for (DiffCourse* course : courses) {
      wanted_.push_back({course->last, course, false});
      if (course->next) wanted_.push_back({*course->next, course, true});
    }
    std::ranges::sort(wanted_, std::greater<>(), &Wanted::number);
  }

  [[nodiscard]] bool done() const { return wanted_.empty() && going_.empty(); }

  void add(Batch batch) {
    if (batch.source != std::exchange(source_, batch.source)) going_.clear();
    std::span<const Element> rest = batch.elements;
    while (!rest.empty() && !done()) {
      // Up to and with the next element that matters.
      const uint64_t stop = going_.empty() ? wanted_.back().number : 0;
      size_t count = 0;
      uint64_t first = 0;
      do {
        first = number_;
        const Element& element = rest[count++];
        if (element.kind() == ElementKind::kRange && !element.range().sample)
          number_ += element.range().count;
      } while (count < rest.size() && number_ <= stop);
      batch.elements = rest.first(count);
      rest = rest.subspan(count);
      tracker_.add(batch);
      if (number_ > stop) look_at(batch.elements.back(), first);
    }
  }

 private:
  struct Wanted {
    uint64_t number;
    DiffCourse* course;
    bool onward;
  };

  // `first` is the number of the element's first instruction.
  void look_at(const Element& element, uint64_t first) {
    if (element.kind() != ElementKind::kRange || element.range().no_path) return going_.clear();
    const Track& track = tracker_.track(source_);
    const SpaceId space = track.context.space;
    std::vector<uint64_t> addresses = code_.addresses(space, element.range());
    addresses.resize(number_ - first, element.range().last_address());
    for (uint64_t number = first; number < number_; ++number) {
      const uint64_t address = addresses[number - first];
      for (; !wanted_.empty() && wanted_.back().number <= number; wanted_.pop_back()) {
        if (wanted_.back().onward)
          going_.push_back(wanted_.back().course);
        else
          wanted_.back().course->stack = stack_at(track, address);
      }
      std::erase_if(going_, [&](DiffCourse* course) {
        std::vector<DiffPlace>& onward = course->onward;
        DiffPlace here = place(space, address, address);
        if (onward.empty() || !same_line(onward.back(), here)) onward.push_back(std::move(here));
        return onward.size() == kOnwardPlaces || number - *course->next >= kOnwardInstructions;
      });
    }
  }

  // `inside` is any byte of the instruction whose line is meant.
  DiffPlace place(SpaceId space, uint64_t address, uint64_t inside) {
    DiffPlace result{.address = address,
                     .name = places_.name(space, address),
                     .frames = code_.frames(space, inside)};
    if (const auto symbol = code_.symbol(space, inside)) result.function = demangle(symbol->name);
    if (const auto mapping = CodeMap::of(code_).named_mapping(space, inside))
      result.image = mapping->image;
    return result;
  }

  std::vector<DiffPlace> stack_at(const Track& track, uint64_t address) {
    const SpaceId space = track.context.space;
    std::vector<DiffPlace> stack = {place(space, address, address)};
    const std::vector<Frame>& frames = track.frames;
    // A stub has no frame, so the innermost is its caller's.
    if (!frames.empty() && functions_.site(space, address).stub &&
        !functions_[frames.back().function].stub)
      stack.push_back({functions_[frames.back().function].name});
    for (size_t i = frames.size(); i > 1 && stack.size() < kMaxFrames; --i) {
      const Frame& callee = frames[i - 1];
      const Frame& caller = frames[i - 2];
      const uint64_t back = callee.return_address;
      if (back == Frame::kNoReturn || caller.entered == Entered::kException)
        stack.push_back({functions_[caller.function].name});
      else
        stack.push_back(
            place(space, back, callee.entered == Entered::kException ? back : back - 1));
    }
    return stack;
  }

  const Code& code_;
  Places places_;
  Functions functions_;
  NoObserver observer_;
  CallTracker tracker_;
  uint64_t number_;
  uint32_t source_ = 0;
  std::vector<Wanted> wanted_;      // the earliest last
  std::vector<DiffCourse*> going_;  // whose onward places are being gathered
};

}  // namespace

void find_places(const Capture& capture, const ReadOptions& reading,
                 std::span<DiffCourse* const> courses) {
  if (courses.empty()) return;
  SceneFinder finder(capture, courses);
  Reader reader = capture.read(reading);
  while (!finder.done()) {
    const std::optional<Batch> batch = reader.next();
    if (!batch) break;
    finder.add(*batch);
  }
}

}  // namespace unspool::diff
