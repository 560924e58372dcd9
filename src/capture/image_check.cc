#include "capture/image_check.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "capture/agreement.h"
#include "capture/configure.h"
#include "protocol/protocol.h"
#include "protocol/settings.h"

namespace unspool {
namespace {

constexpr uint64_t kSamples = 64;
constexpr uint64_t kCleanSamples = 4;  // are enough, if they come first
constexpr uint64_t kSampleBytes = 1 << 10;
constexpr uint64_t kLongestSearch = 64 << 10;

// Its places are offsets in the image.
struct Evidence : Agreement {
  uint64_t samples = 0;  // in which the image ran

  [[nodiscard]] bool clears() const {
    return mismatches == 0 && samples >= kCleanSamples &&
           ranges >= kCleanSamples * kLeastRangesPerMismatch;
  }
  [[nodiscard]] std::string words() const {
    if (foreign) return "it is built for another kind of processor";
    return fmt::format("in samples, the trace contradicts it {} times in {} branches", mismatches,
                       ranges + mismatches);
  }
};

class Sampler {
 public:
  Sampler(const Rules& rules, const CodeMap& code, std::map<uint32_t, Evidence>& evidence,
          Witness& witness)
      : walker_(code, rules, {}, nullptr), evidence_(evidence), witness_(witness) {
    walker_.direct(output_, 1);
  }

  [[nodiscard]] const Rules& rules() const { return walker_.rules(); }

  // From the first sync point at or after `from`.
  void sample(const Recording& recording, SpaceId first_space, uint64_t from) {
    const uint64_t to = std::min(from + kLongestSearch, recording.bytes->end());
    Chunk chunk = recording.bytes->read(from, to, storage_);
    const std::optional<size_t> sync = recording.protocol->find_sync(chunk);
    if (!sync) return;
    chunk = chunk.from(*sync);
    // Samples must not overlap, or one damaged place would count as several contradictions.
    std::map<uint64_t, uint64_t>& taken = taken_[&recording];
    const auto later = taken.upper_bound(chunk.offset(0));
    if (later != taken.begin() && std::prev(later)->second >= chunk.offset(0)) return;
    size_t size = std::min<size_t>(chunk.bytes.size(), kSampleBytes);
    while (later != taken.end() && chunk.offset(size - 1) >= later->first) --size;
    taken.emplace(chunk.offset(0), chunk.offset(size - 1));
    chunk.bytes = chunk.bytes.first(size);
    output_.clear();
    recording.protocol->decoder({.time = false})->decode(chunk, walker_);
    weigh(output_.batch(0).elements, first_space);
  }

 private:
  void weigh(std::span<const Element> elements, SpaceId space) {
    std::optional<MappingInfo> mapping;
    Evidence* evidence = nullptr;
    std::set<Evidence*> seen;
    // The address's offset in its image, if that is one of those in doubt.
    const auto place_of = [&](uint64_t address) -> std::optional<uint64_t> {
      if (!mapping || address < mapping->start || address >= mapping->end) {
        mapping = walker_.code().mapping(space, address);
        const auto found = mapping ? evidence_.find(mapping->image) : evidence_.end();
        evidence = found != evidence_.end() ? &found->second : nullptr;
        if (evidence != nullptr && seen.insert(evidence).second) ++evidence->samples;
      }
      if (evidence == nullptr) return std::nullopt;
      return address - mapping->start + mapping->offset;
    };
    witness_.skip();
    for (const Element& element : elements) {
      if (element.kind() == ElementKind::kContext) {
        space = element.context().space;
        mapping.reset();
      } else if (element.kind() == ElementKind::kRange) {
        const Range& range = element.range();
        if (const std::optional<uint64_t> place = place_of(range.start)) {
          if (evidence->ranges == 0)
            evidence->compare(walker_.code().isa(space, range.start), range.isa);
          evidence->passed.insert(*place);
        }
        witness_.range(evidence);
      } else if (element.kind() == ElementKind::kFault && is_mismatch(element.fault().cause)) {
        if (const std::optional<uint64_t> place = place_of(element.fault().address))
          evidence->failed.insert(*place);
        witness_.mismatch(evidence);
      }
    }
  }

  Output output_;
  Walker walker_;
  ChunkStorage storage_;
  std::map<const Recording*, std::map<uint64_t, uint64_t>> taken_;  // first and last offsets
  std::map<uint32_t, Evidence>& evidence_;
  Witness& witness_;
};

// Spreads the samples evenly over all the trace.
void gather(const CaptureData& capture, std::optional<uint32_t> trace_id,
            std::map<uint32_t, Evidence>& evidence) {
  struct Part {
    const Recording* recording;
    SpaceId space;
    uint64_t end;  // counted through all the parts
  };
  std::vector<Part> parts;
  uint64_t size = 0;
  for (const Source& source : capture.sources) {
    // In a bare buffer, the IDs that were not chosen may be of another protocol.
    if (trace_id && source.info.trace_id != trace_id) continue;
    for (const Recording& recording : source.recordings) {
      size += recording.bytes->end() - recording.bytes->begin();
      parts.push_back({&recording, source.info.space, size});
    }
  }
  if (size == 0) return;

  Witness witness;
  std::optional<Sampler> sampler;
  const auto is_cleared = [](const auto& entry) { return entry.second.clears(); };
  // An odd stride visits every place, and the first few lie far apart.
  constexpr uint64_t kStride = kSamples / kCleanSamples + 1;
  for (uint64_t i = 0; i < kSamples && !std::ranges::all_of(evidence, is_cleared); ++i) {
    const uint64_t at = size * (i * kStride % kSamples) / kSamples;
    const Part& part = *std::ranges::upper_bound(parts, at, {}, &Part::end);
    const Rules rules = part.recording->protocol->rules();
    if (!sampler || sampler->rules() != rules)
      sampler.emplace(rules, capture.code, evidence, witness);
    sampler->sample(*part.recording, part.space, part.recording->bytes->end() - (part.end - at));
  }
}

}  // namespace

void reject_wrong_images(std::span<const uint32_t> images, const OpenOptions& options,
                         CaptureData& capture) {
  if (with_user_settings(Settings("--set"), options).number(kCheckImages) == 0U) return;

  const std::vector<ImageInfo> infos = capture.code.images();
  std::map<uint32_t, Evidence> by_image;
  for (const uint32_t image : images) {
    if (infos[image].status == ImageStatus::kFound) by_image.try_emplace(image);
  }
  if (!by_image.empty()) gather(capture, options.selection.trace_id, by_image);

  for (const auto& [image, evidence] : by_image) {
    if (!evidence.condemns()) continue;
    capture.code.reject_image(image);
    capture.problems.push_back(
        {infos[image].path, "does not match the trace, and is not used: " + evidence.words(),
         "supply the exact code that ran, at the address it ran from, or insist with --set "
         "CHECK_IMAGES=0"});
  }
}

void reject_wrong_images(const OpenOptions& options, CaptureData& capture) {
  std::vector<uint32_t> images(capture.code.images().size());
  std::iota(images.begin(), images.end(), 0U);
  reject_wrong_images(images, options, capture);
}

}  // namespace unspool
