#include "capture/qemu/translations.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "capture/system/layers.h"

namespace unspool::qemu {

void Translations::add(Translation translation, Bytes code) {
  translation.first = bytes_.size();
  translation.size =
      static_cast<uint32_t>(std::min<uint64_t>(code.size(), UINT64_MAX - translation.address));
  bytes_.insert(bytes_.end(), code.begin(), code.end());
  all_.push_back(translation);
}

void Translations::add_if_new(const Translation& translation, Bytes bytes) {
  bool is_new = std::exchange(sizes_[translation.address], bytes.size()) != bytes.size();
  for (size_t done = 0; done < bytes.size();) {
    constexpr size_t kLine = sizeof(decltype(latest_)::mapped_type);
    const uint64_t address = translation.address + done;
    auto& line = latest_[address / kLine];
    for (size_t at = address % kLine; at < kLine && done < bytes.size(); ++at, ++done)
      is_new |= std::exchange(line[at], bytes[done]) != bytes[done];
  }
  if (is_new) add(translation, bytes);
}

Translations::Patch Translations::patch(const Translation& translation, SpaceId space,
                                        const std::string& file, CaptureData& capture) {
  CodeMap& memory = capture.code;
  const Bytes wanted = code(translation);
  Patch result;
  for (size_t done = 0; done < wanted.size();) {
    const uint64_t address = translation.address + done;
    const Bytes present = memory.bytes(space, address);
    const size_t size = std::clamp<size_t>(present.size(), 1, wanted.size() - done);
    if (present.empty() || as_text(present.first(size)) != as_text(wanted.subspan(done, size))) {
      if (!image_) image_ = memory.add_image({"[translated code]", file}, Buffer(bytes_));
      if (!present.empty()) result.overrules = memory.mapping(space, address)->image;
      if (result.mappings.empty() || result.mappings.back().end != address)
        result.mappings.push_back({address, address, translation.first + done, *image_});
      result.mappings.back().end += size;
    }
    done += size;
  }
  if (result.overrules && result.overrules != image_ && !std::exchange(complained_, true)) {
    capture.problems.push_back(
        {memory.images()[*result.overrules].name,
         fmt::format("does not have the code that QEMU ran at {:#x}, so wherever they differ the "
                     "trace's own code is used, without names or lines",
                     translation.address),
         "supply the exact file that ran, unless the program changes its own code"});
  }
  return result;
}

void Translations::map_in_order(const std::string& file, CaptureData& capture,
                                etrace::Guest& guest) {
  std::optional<Layers> layers;
  SpaceId space = 0;
  for (const Translation& translation : all_) {
    const Patch needed = patch(translation, space, file, capture);
    if (needed.overrules) {
      if (!layers) layers.emplace(capture);
      space = layers->over(space);
      guest.changes.push_back({translation.when, space});
    }
    for (const MappingInfo& mapping : needed.mappings)
      layers ? layers->map(space, mapping) : capture.code.map(space, mapping);
  }
}

}  // namespace unspool::qemu
