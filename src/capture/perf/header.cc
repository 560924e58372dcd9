#include "capture/perf/header.h"

#include <absl/strings/escaping.h>

#include <algorithm>

#include "unspool/error.h"

namespace unspool::perf {
namespace {

constexpr uint32_t kMaxEvents = 1 << 16;

}  // namespace

Attribute Header::attribute_of(uint64_t pmu_type) const {
  const auto found = std::ranges::find(attributes, pmu_type, &Attribute::type);
  return found != attributes.end() ? *found : Attribute{};
}

void Header::add_attribute(Bytes attribute, Bytes ids) {
  if (attributes.size() == kMaxEvents) {
    throw Error({"the recording", "has more than " + std::to_string(kMaxEvents) + " events",
                 "check that it is undamaged"});
  }
  Fields fields(attribute);
  Attribute& added = attributes.emplace_back();
  added.type = fields.u32();
  fields.u32();  // size
  added.config = fields.u64();
  fields.u64();  // period
  added.sample_type = fields.u64();
  fields.u64();  // read format
  added.flags = fields.u64();
  for (Fields list(ids); list.left() >= 8;) attribute_by_id[list.u64()] = attributes.size() - 1;
}

void Header::add_build_id(uint16_t misc, Bytes body) {
  constexpr uint16_t kHasSize = 1 << 15;
  if (is_from_guest(misc)) return;

  Fields fields(body);
  fields.i32();  // the machine's pid
  Bytes id = fields.bytes(20);
  const size_t size = fields.u32() & 0xff;
  if ((misc & kHasSize) != 0) id = id.first(std::min(size, id.size()));
  if (std::ranges::all_of(id, [](uint8_t byte) { return byte == 0; })) return;
  build_ids[std::string(fields.text())] = absl::BytesToHexString(std::string(as_text(id)));
}

void Header::add_feature(uint64_t feature, Bytes contents) {
  Fields fields(contents);
  switch (feature) {
    case kBuildIds:
      while (fields.left() >= kRecordHeaderSize) {
        fields.u32();
        const uint16_t misc = fields.u16();
        const size_t size = fields.u16();
        if (size < kRecordHeaderSize) break;
        add_build_id(misc, fields.bytes(size - kRecordHeaderSize));
      }
      break;
    case kOsRelease:
      release = fields.counted_text();
      break;
    case kArchitecture:
      architecture = fields.counted_text();
      break;
    case kCpuId:
      cpu_id = fields.counted_text();
      break;
    case kEventNames: {
      const uint32_t count = std::min(fields.u32(), kMaxEvents);
      const uint32_t attribute_size = fields.u32();
      for (uint32_t i = 0; i < count && fields.left() != 0; ++i) {
        fields.bytes(attribute_size);
        const uint64_t ids = fields.u32();
        event_names.emplace_back(fields.counted_text());
        fields.bytes(8 * ids);
      }
      break;
    }
    case kSimpleperfMetaInfo:
      simpleperf = true;
      break;
    default:
      break;
  }
}

}  // namespace unspool::perf
