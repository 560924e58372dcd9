#include "analysis/doctor/observe.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "analysis/doctor/sample.h"
#include "analysis/places.h"
#include "unspool/capture.h"

namespace unspool::doctor {
namespace {

constexpr size_t kMostAddresses = 8192;
constexpr size_t kMostPlaces = 5;

void note(absl::flat_hash_set<uint64_t>& addresses, uint64_t address) {
  if (addresses.size() < kMostAddresses) addresses.insert(address);
}

bool is_about_code(FaultCause cause) { return cause == FaultCause::kNoCode || is_mismatch(cause); }

class Observer {
 public:
  explicit Observer(const Capture& capture) : capture_(capture), places_(capture.code()) {
    for (const ImageInfo& info : capture.code().images()) result_.images.emplace_back().info = info;
  }

  void add(const Batch& batch) {
    if (batch.source != source_) {
      source_ = batch.source;
      witness_.skip();
      enter(capture_.sources()[batch.source].space);
    }
    for (const Element& element : batch.elements) {
      switch (element.kind()) {
        case ElementKind::kRange:
          add(element.range());
          break;
        case ElementKind::kContext:
          if (element.context().space != space_) enter(element.context().space);
          break;
        case ElementKind::kFault:
          add(element.fault(), element.offset());
          break;
        case ElementKind::kMessage:
        case ElementKind::kEvent:
        case ElementKind::kData:
        case ElementKind::kCustom:
          ++result_.messages;
          break;
        case ElementKind::kException:
          ++exceptions_;
          break;
        default:
          break;
      }
    }
  }

  Observations finish(const Account& account, bool sampled) {
    result_.sampled = sampled;
    if (without_code_.empty() && result_.instructions == 0) result_.messages += exceptions_;
    result_.without_code.assign(without_code_.begin(), without_code_.end());
    std::ranges::sort(result_.without_code);
    for (const Loss& loss : account.losses) {
      // Samples end where they will.
      if (sampled && loss.first.cause == FaultCause::kCutPacket) continue;
      result_.faults += loss.faults;
      result_.losses.push_back(finding(loss));
    }
    return std::move(result_);
  }

 private:
  void enter(SpaceId space) {
    space_ = space;
    mapping_ = {};
    ranges_ = 0;
  }

  void add(const Range& range) {
    if (range.sample) {
      ++result_.messages;
      return;
    }
    result_.instructions += range.count;
    recent_[ranges_++ % recent_.size()] = range.start;
    if (range.start - mapping_.start >= mapping_.end - mapping_.start) {
      mapping_ = capture_.code().mapping(space_, range.start).value_or(MappingInfo());
      if (mapping_.start == mapping_.end) return witness_.range(nullptr);
    }
    ImageRecord& image = result_.images[mapping_.image];
    image.instructions += range.count;
    if (image.ranges == 0) {
      image.isa = range.isa;
      image.compare(CodeMap::of(capture_.code()).isa(space_, range.start), range.isa);
    }
    witness_.range(&image);
    uint64_t& seen = seen_[range.start % seen_.size()];
    if (std::exchange(seen, range.start) != range.start) note(image.passed, range.start);
  }

  void add(const Fault& fault, uint64_t offset) {
    if (!is_about_code(fault.cause)) {
      std::vector<TracePlace>& places = lost_at_[{fault.cause, explain(fault)}];
      if (places.size() < kMostPlaces) places.push_back(place(source_, offset));
    }
    result_.bad_packets += fault.cause == FaultCause::kBadPacket ? 1 : 0;
    if (!fault.has_address) return;
    if (fault.cause == FaultCause::kNoCode) return note(without_code_, fault.address);
    const std::optional<MappingInfo> mapping = capture_.code().mapping(fault.space, fault.address);
    if (!mapping) return;
    ImageRecord& image = result_.images[mapping->image];
    // Code with an indirect branch where the trace had none shows as an unknown address.
    const bool unknown = fault.cause == FaultCause::kUnknownAddress;
    image.astray |= unknown || fault.cause == FaultCause::kReturnStackEmpty;
    if (!image.first && (unknown || is_mismatch(fault.cause)))
      image.first = disagreement(fault, offset);
    if (!is_mismatch(fault.cause)) return;
    witness_.mismatch(&image);
    note(image.failed, fault.address);
  }

  [[nodiscard]] TracePlace place(uint32_t source, uint64_t offset) const {
    return {capture_.sources()[source].name, capture_.sources()[source].file, offset};
  }

  [[nodiscard]] Disagreement disagreement(const Fault& fault, uint64_t offset) const {
    constexpr size_t kLongestWay = 4;
    const Code& code = capture_.code();
    Disagreement found{.at = place(source_, offset),
                       .address = fault.address,
                       .place = places_.name(fault.space, fault.address),
                       .cause = std::string(explain(fault))};
    const std::vector<SourceFrame> frames = code.frames(fault.space, fault.address);
    if (!frames.empty() && frames.front().line != 0)
      found.line = fmt::format("{}:{}", frames.front().file, frames.front().line);
    for (uint64_t back = 1; back <= std::min<uint64_t>(ranges_, recent_.size()); ++back) {
      const auto symbol = code.symbol(space_, recent_[(ranges_ - back) % recent_.size()]);
      const std::string name = symbol ? demangle(symbol->name) : "";
      if (symbol && found.way.size() < kLongestWay && std::ranges::count(found.way, name) == 0)
        found.way.insert(found.way.begin(), name);
    }
    return found;
  }

  LossFinding finding(const Loss& loss) {
    const Fault& fault = loss.first;
    LossFinding found{fault.cause, std::string(explain(fault)), loss.faults, loss.bytes,
                      lost_at_[{fault.cause, explain(fault)}]};
    if (found.places.empty()) found.places = {place(loss.source, loss.offset)};
    if (loss.image) {
      ImageRecord& image = result_.images[*loss.image];
      found.image = image.info.name;
      if (image.info.status != ImageStatus::kFound) {
        image.needed = true;
        found.explanation = image.info.status == ImageStatus::kMissing
                                ? "the image is missing"
                                : "the image is not the code that ran, and is not used";
      }
    }
    if (fault.has_address) {
      found.lowest_address = loss.lowest_address;
      found.highest_address = loss.highest_address;
    }
    return found;
  }

  const Capture& capture_;
  Places places_;
  Observations result_;
  Witness witness_;
  uint64_t exceptions_ = 0;
  absl::flat_hash_set<uint64_t> without_code_;
  std::map<std::pair<FaultCause, std::string_view>, std::vector<TracePlace>> lost_at_;

  uint32_t source_ = UINT32_MAX;
  SpaceId space_ = 0;
  MappingInfo mapping_;  // of the latest range
  uint64_t ranges_ = 0;  // in this space
  std::array<uint64_t, 32> recent_{};
  std::array<uint64_t, 4096> seen_{};  // spares most ranges a look-up in the set
};

}  // namespace

Observations observe(const std::shared_ptr<CaptureData>& data, uint64_t most) {
  const bool sampled = keep_samples(*data, most);
  const Capture capture(data);
  Observer observer(capture);
  Reader reader = capture.read({.order = Order::kBySource, .time = false});
  while (const std::optional<Batch> batch = reader.next()) observer.add(*batch);
  return observer.finish(reader.account(), sampled);
}

}  // namespace unspool::doctor
