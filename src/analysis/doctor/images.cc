#include "analysis/doctor/images.h"

#include <absl/strings/match.h>

#include <algorithm>

#include "analysis/doctor/landmarks.h"
#include "analysis/doctor/sample.h"
#include "analysis/places.h"
#include "capture/image_check.h"
#include "capture/stored.h"
#include "code/first_mappings.h"
#include "protocol/guesswork.h"
#include "protocol/registry.h"

namespace unspool::doctor {
namespace {

// With the image taken away, the trace's own addresses in it come out as faults.
std::vector<uint64_t> traced_addresses(const Subject& subject, OpenOptions options, uint32_t image,
                                       uint64_t most) {
  std::shared_ptr<CaptureData> capture = subject.open_unchecked(options, kSearchedBytes);
  const std::optional<Guesswork> guesswork =
      capture->sources.empty() ? std::nullopt : guesswork_for(capture->sources[0].info.protocol);
  if (guesswork && !guesswork->to_list_addresses.empty()) {
    for (const auto& [name, value] : guesswork->to_list_addresses) options.settings[name] = value;
    capture = subject.open_unchecked(options, kSearchedBytes);
  }
  capture->code.reject_image(image);
  return observe(capture, most).without_code;
}

struct Kinship {
  bool related = false;    // much of its code is what ran, if not in the same place
  bool misplaced = false;  // all of that lay elsewhere by as much as a wrong address explains
  std::optional<CodeShift> shift;
};

Kinship compare_builds(const Subject& subject, const OpenOptions& options, uint32_t image,
                       const ImageRecord& record) {
  constexpr int64_t kPageSize = 4096;
  const std::shared_ptr<CaptureData> capture = subject.open_unchecked(options, kSearchedBytes);
  const std::string& path = record.info.path;
  if (path.empty() || record.foreign) return {};
  const Buffer contents = Buffer::map(path);
  // Some images are made from a file, and are not the file itself.
  if (contents.size() != capture->code.contents(image).size()) return {};
  const bool dump = !ElfFile::open(contents);
  const std::optional<Landmarks> landmarks =
      dump ? Landmarks::of_dump(contents, record.isa) : Landmarks::of(contents);
  if (!landmarks) return {};
  CodeMap linked;
  map_unmoved(path, contents, linked);

  // By way of the offset in the file, to the addresses that it was linked for.
  const std::vector<MappingInfo> mappings = first_mappings(capture->code, image).mappings;
  const std::vector<MappingInfo> segments = linked.mappings(0);
  std::vector<uint64_t> addresses;
  for (const uint64_t address : traced_addresses(subject, options, image, kSearchedBytes)) {
    const auto mapping = std::ranges::find_if(mappings, [&](const MappingInfo& each) {
      return address >= each.start && address < each.end;
    });
    if (mapping == mappings.end()) continue;
    for (const MappingInfo& segment : segments) {
      const uint64_t into = file_offset(*mapping, address) - segment.offset;
      if (into < segment.end - segment.start) addresses.push_back(segment.start + into);
    }
  }
  std::ranges::sort(addresses);
  const Landmarks::Comparison comparison = landmarks->compare(addresses);
  const std::optional<Landmarks::Shift>& shift = comparison.first_shift;
  if (!shift) return {comparison.related};
  const Places places(linked);
  return {true, comparison.all_alike && !shift->after && (dump || shift->bytes % kPageSize == 0),
          CodeShift{shift->after ? places.name(0, *shift->after) : "", places.name(0, shift->from),
                    shift->bytes}};
}

}  // namespace

bool is_about_checking(const std::pair<const std::string, std::string>& setting) {
  return absl::EqualsIgnoreCase(setting.first, std::string(kCheckImages));
}

OpenOptions without_check(OpenOptions options) {
  std::erase_if(options.settings, is_about_checking);
  options.settings.emplace(kCheckImages, "0");
  return options;
}

bool Subject::is_cut(const OpenOptions& options, uint64_t most) const {
  return bare_ && input_.contents.size() > most && !options.protocol.empty() &&
         protocol_type(options.protocol).coresight;
}

std::shared_ptr<CaptureData> Subject::open(const OpenOptions& options, uint64_t most) const {
  if (!is_cut(options, most)) return open_stored(input_, options);
  return open_stored({input_.path, false, input_.contents.part(0, most)}, options);
}

std::shared_ptr<CaptureData> Subject::open_unchecked(const OpenOptions& options,
                                                     uint64_t most) const {
  try {
    return open(without_check(options), most);
  } catch (const Error&) {
    // A container that checks no images may refuse the setting.
    return open(options, most);
  }
}

std::optional<LoadAddress> find_load_address(const Subject& subject, OpenOptions options,
                                             size_t index) {
  constexpr double kWorthTrying = 2.5;
  constexpr double kBeyondChance = 12;
  constexpr size_t kFewestPlaces = 12;
  constexpr size_t kManyPlaces = 64;
  const auto image = static_cast<uint32_t>(index);
  const auto record = [&] {
    return observe(subject.open_unchecked(options, kSearchedBytes), kSearchedBytes / 4)
        .images[image];
  };
  if (const ImageRecord given = record(); given.ranges != 0 && given.mostly_agrees())
    return std::nullopt;
  const std::vector<uint64_t> addresses =
      traced_addresses(subject, options, image, kSearchedBytes / 4);
  if (addresses.empty()) return std::nullopt;
  const std::optional<Landmarks> landmarks = Landmarks::of(Buffer::map(options.elfs[index].path));
  if (!landmarks) return std::nullopt;

  std::vector<Landmarks::Slide> slides = landmarks->slides(addresses);
  // The address that was given may be the mistake.
  if (options.elfs[index].address) slides.insert(slides.begin(), {0, kWorthTrying});
  std::optional<LoadAddress> best;
  size_t most_places = 0;
  for (const Landmarks::Slide& slide : slides) {
    if (slide.evidence < kWorthTrying) break;
    const uint64_t address = landmarks->lowest_segment() + slide.by;
    options.elfs[index].address = address;
    const ImageRecord tried = record();
    const size_t places = tried.passed.size();
    if (places < kFewestPlaces || !tried.mostly_agrees()) continue;
    if (places >= kManyPlaces) return LoadAddress{address, Confidence::kCertain};
    const Confidence confidence = best ? Confidence::kAmbiguous : Confidence::kLikely;
    best = {places > most_places ? address : best->address, confidence};
    most_places = std::max(most_places, places);
  }
  // Another build of a library still lies where most of its landmarks say.
  const bool stands_out = slides.size() > 1 && slides[0].evidence >= kBeyondChance &&
                          slides[0].evidence > 2 * slides[1].evidence;
  if (!best && landmarks->position_independent() && stands_out)
    best = {landmarks->lowest_segment() + slides[0].by, Confidence::kLikely};
  return best;
}

ImageFinding judge_image(const Subject& subject, const OpenOptions& options,
                         const Observations& seen, uint32_t image, bool compare) {
  const ImageRecord& record = seen.images[image];
  ImageFinding finding{.name = record.info.name,
                       .instructions = record.instructions,
                       .contradictions = record.mismatches,
                       .foreign = record.foreign};
  if (record.needed) {
    // With the check by samples off, only its build ID can have ruled it out.
    const bool absent = record.info.status == ImageStatus::kMissing;
    finding.verdict = absent ? ImageVerdict::kMissing : ImageVerdict::kOtherBuild;
    return finding;
  }
  if (record.mismatches == 0 && !record.foreign) {
    finding.verdict = record.ranges != 0 ? ImageVerdict::kMatches : ImageVerdict::kUnused;
    return finding;
  }

  finding.first_disagreement = record.first;
  // Damage strikes anywhere, and once. A change in the code strikes whenever that code runs.
  const bool scattered = 4 * record.failed.size() > 3 * record.mismatches;
  const bool damaged = 2 * seen.bad_packets >= record.mismatches;
  const Kinship kinship = compare ? compare_builds(subject, options, image, record) : Kinship();
  finding.shift = kinship.shift;
  if (record.foreign || kinship.misplaced) {
    finding.verdict = ImageVerdict::kWrong;
  } else if (kinship.shift) {
    finding.verdict = ImageVerdict::kOtherBuild;
  } else if (kinship.related || record.mostly_agrees()) {
    finding.verdict = scattered || damaged ? ImageVerdict::kDisputed : ImageVerdict::kOtherBuild;
  } else {
    finding.verdict =
        record.condemns() && !damaged ? ImageVerdict::kWrong : ImageVerdict::kDisputed;
  }
  return finding;
}

}  // namespace unspool::doctor
