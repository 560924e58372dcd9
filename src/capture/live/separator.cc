#include "capture/live/separator.h"

#include <algorithm>

#include "capture/frame_problems.h"
#include "protocol/coresight/framed_buffer.h"
#include "protocol/coresight/unpack.h"

namespace unspool::live {
namespace {

void append(std::deque<Piece>& pieces, uint8_t id, uint8_t byte, uint64_t offset) {
  if (pieces.empty() || pieces.back().id != id || !pieces.back().distances.empty() ||
      pieces.back().bytes.size() >= Separator::kLargestPiece)
    pieces.push_back({id});
  pieces.back().bytes.push_back(byte);
  pieces.back().offsets.push_back(offset);
}

}  // namespace

void Separator::feed(Bytes bytes) {
  const uint64_t base = received_;
  received_ += bytes.size();
  if (layout_.framing == coresight::Framing::kNone) {
    for (size_t at = 0; at < bytes.size(); at += kLargestPiece) {
      const Bytes some = bytes.subspan(at, std::min(kLargestPiece, bytes.size() - at));
      ready_.push_back({.bytes = {some.begin(), some.end()}, .base = base + at});
    }
  } else if (received_ > layout_.skip) {
    deframer_.feed(Chunk{bytes, base}.from(std::max(layout_.skip, base) - base), *this);
  }
}

void Separator::hurry() {
  deframer_.flush(*this);
  unjudged_ = false;
  for (uint8_t id = 0; id < coresight::kIdCount; ++id) {
    const Stream& stream = streams_[id];
    if (!stream.held.empty() && stream.audition.convinced(setup_.trial(), false)) judge(id, true);
  }
}

void Separator::finish() {
  if (const size_t cut = deframer_.finish(*this))
    problems_.push_back(cut_frame(setup_.file(), received_, cut));
  for (uint8_t id = 0; id < coresight::kIdCount; ++id) {
    if (!streams_[id].held.empty())
      judge(id, streams_[id].audition.convinced(setup_.trial(), true));
  }
}

Piece Separator::take() {
  Piece piece = std::move(ready_.front());
  ready_.pop_front();
  return piece;
}

void Separator::frames(const Chunk& frames) {
  constexpr size_t kWorthSorting = 256;
  const bool together = frames.distances == nullptr && frames.offsets == nullptr;
  if (may_sort_ && together && frames.bytes.size() >= kWorthSorting) return sort(frames);
  for (size_t at = 0; at < frames.bytes.size(); at += coresight::kFrameSize) {
    coresight::for_each_byte(&frames.bytes[at], current_,
                             [&](uint8_t id, uint8_t byte, unsigned index) {
                               receive(id, byte, frames.offset(at + index));
                             });
  }
}

void Separator::sort(const Chunk& frames) {
  const uint8_t before = current_;
  coresight::Survey survey;
  survey.add(frames, current_);
  unpacked_.bytes.resize(frames.bytes.size());
  unpacked_.distances.resize(frames.bytes.size());
  uint8_t* const bytes = unpacked_.bytes.data();
  uint32_t* const distances = unpacked_.distances.data();
  for (const uint8_t id : survey.ids()) {
    if (!setup_.wanted(id) || streams_[id].accepted == false) continue;
    const size_t size = coresight::unpack(frames.bytes, id, before, {bytes, distances});
    size_t at = 0;
    for (; at < size && streams_[id].accepted != true; ++at)
      receive(id, bytes[at], frames.base + distances[at]);
    if (at == size) continue;
    ready_.push_back({.id = id,
                      .bytes = {bytes + at, bytes + size},
                      .base = frames.base,
                      .distances = {distances + at, distances + size}});
  }
}

void Separator::receive(uint8_t id, uint8_t byte, uint64_t offset) {
  if (streams_[id].accepted == true) {
    append(ready_, id, byte, offset);
  } else if (!streams_[id].accepted && coresight::is_source_id(id) && setup_.wanted(id)) {
    audition(id, byte, offset);
  }
}

void Separator::slipped(uint64_t /*offset*/) {
  current_ = coresight::kNoId;
  for (uint8_t id = 0; id < coresight::kIdCount; ++id) {
    Stream& stream = streams_[id];
    if (stream.accepted == true) {
      ready_.push_back({id, true});
    } else if (!stream.held.empty() && !stream.held.back().bytes.empty()) {
      stream.held.push_back({id, true});
    }
  }
}

void Separator::audition(uint8_t id, uint8_t byte, uint64_t offset) {
  Stream& stream = streams_[id];
  if (const std::optional<Problem> problem = setup_.undecoded_stream(id)) {
    problems_.push_back(*problem);
    stream.accepted = false;
    return;
  }
  append(stream.held, id, byte, offset);
  unjudged_ = true;
  const std::optional<bool> verdict =
      setup_.vouched_for(id) ? true : stream.audition.hear({&byte, 1}, setup_.trial());
  if (verdict) judge(id, *verdict);
}

void Separator::judge(uint8_t id, bool accepted) {
  Stream& stream = streams_[id];
  if (accepted) {
    std::ranges::move(stream.held, std::back_inserter(ready_));
  } else {
    problems_.push_back(setup_.other_protocol({&id, 1}));
  }
  stream = {accepted};
}

}  // namespace unspool::live
