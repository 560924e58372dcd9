#include "protocol/coresight/frame_cutter.h"

#include <algorithm>
#include <array>
#include <optional>

namespace unspool::coresight {
namespace {

constexpr size_t kWindow = 18 * kFrameSize;
constexpr size_t kFewestFrames = 4;     // that can vouch for a new alignment
constexpr size_t kFewestSurprises = 3;  // that cast doubt on the old one
constexpr size_t kFewestPadded = 2;     // frames, of those that vouch

// At most how many frames of `window` end in padding, for each of the 16 places that they can start
// at. It takes one search for the null ID, and in noise it rules nearly all of them out.
std::array<size_t, kFrameSize> most_padded_frames(Bytes window) {
  std::array<size_t, kFrameSize> counts{};
  const std::string_view text = as_text(window);
  for (size_t id = 0; (id = text.find(char{id_byte(kNullId)}, id)) != text.npos; ++id) {
    for (size_t end = id + 2; end <= std::min(id + kFrameSize, window.size()); end += 2) {
      ++counts[end % kFrameSize];
      if (end != window.size() && bit(window[end], 0)) break;  // it would not be the last ID
    }
  }
  return counts;
}

}  // namespace

void FrameCritic::read(Bytes frames) {
  for (; frames.size() >= kFrameSize; frames = frames.subspan(kFrameSize)) {
    const uint8_t* frame = frames.data();
    if (is_barrier(frame)) {
      current = kNoId;
      continue;
    }
    bool named = false;
    uint8_t before = current;
    for (size_t at = 0; at < kFrameSize; at += 2) {
      if (!bit(frame[at], 0)) continue;
      const uint8_t id = frame[at] >> 1;
      const bool reserved = id >= kFirstReservedId && id != kFlushId && id != kTriggerId;
      const bool ends_padding_early = before == kNullId && id != kNullId && at != 0;
      const bool repeats = named && id == before && id != kNullId;
      const bool delays_nothing = at == kFrameSize - 2 && bit(frame[kFrameSize - 1], 7);
      oddities += reserved || ends_padding_early || repeats || delays_nothing ? 1 : 0;
      if (is_source_id(id) && !known[id]) ++new_ids;
      known[id] = named = true;
      before = id;
    }
    bool dirty_padding = false;
    for_each_byte(frame, current, [&](uint8_t id, uint8_t byte, unsigned /*index*/) {
      dirty_padding = dirty_padding || (id == kNullId && byte != 0);
    });
    oddities += dirty_padding ? 1 : 0;
    padded_frames += named && current == kNullId ? 1 : 0;
  }
}

void FrameCutter::feed(const Chunk& chunk, FrameSink& sink) {
  if (pending_.empty()) base_ = chunk.base;
  pending_.insert(pending_.end(), chunk.bytes.begin(), chunk.bytes.end());
  cut(true, sink);
}

size_t FrameCutter::flush(FrameSink& sink) {
  cut(false, sink);
  return pending_.size();
}

void FrameCutter::cut(bool patient, FrameSink& sink) {
  size_t sent = 0;
  size_t at = 0;
  const auto send = [&] {
    if (at != sent) sink.frames({Bytes(pending_).subspan(sent, at - sent), base_ + sent});
  };
  while (pending_.size() - at >= kFrameSize) {
    const Bytes rest = Bytes(pending_).subspan(at);
    size_t lost = is_barrier(rest.data()) ? kFrameSize : 0;
    if (realigns_ && lost == 0) {
      FrameCritic after = critic_;
      after.read(rest.first(kFrameSize));
      if (after.surprises() != critic_.surprises() && base_ + at >= judged_until_) {
        if (patient && rest.size() < kWindow) break;
        lost = find_shift(rest.first(std::min(rest.size(), kWindow)));
        judged_until_ = base_ + at + 2 * kFrameSize;
      }
      if (lost == 0) critic_ = after;
    }
    if (lost != 0) {
      send();
      sink.slipped(base_ + at);
      critic_.current = kNoId;
      sent = at + lost;
    }
    at += lost != 0 ? lost : kFrameSize;
  }
  send();
  pending_.erase(pending_.begin(), pending_.begin() + static_cast<ptrdiff_t>(at));
  base_ += at;
}

size_t FrameCutter::find_shift(Bytes window) const {
  const std::array<size_t, kFrameSize> most_padded = most_padded_frames(window);
  std::optional<FrameCritic> in_step;

  // The frame that was hit can reach a frame's length into the window. Only padding, which ends
  // where a frame does, tells one even shift from another.
  for (size_t shift = 1; shift < 2 * kFrameSize; ++shift) {
    if (window.size() < shift + kFewestFrames * kFrameSize) break;
    if (shift == kFrameSize || most_padded[shift % kFrameSize] < kFewestPadded) continue;
    FrameCritic shifted{critic_.known};
    for (size_t at = shift; at + kFrameSize <= window.size() && shifted.surprises() == 0;
         at += kFrameSize)
      shifted.read(window.subspan(at, kFrameSize));
    if (shifted.surprises() != 0 || shifted.padded_frames < kFewestPadded) continue;

    if (!in_step) in_step.emplace(FrameCritic{critic_.known, critic_.current}).read(window);
    if (in_step->surprises() >= kFewestSurprises ||
        shifted.padded_frames > 2 * in_step->padded_frames)
      return shift;
  }
  return 0;
}

}  // namespace unspool::coresight
