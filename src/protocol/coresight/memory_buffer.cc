#include "protocol/coresight/memory_buffer.h"

#include <algorithm>
#include <future>
#include <thread>

#include "protocol/coresight/unpack.h"
#include "protocol/search.h"

namespace unspool::coresight {

MemoryBuffer::MemoryBuffer(std::shared_ptr<const ByteStream> bytes, uint64_t first)
    : FramedBuffer(std::move(bytes)),
      first_(first),
      end_(frame_at(raw().end())),
      known_((end_ - first_) / kStride + 1) {
  known_[0] = id_byte(kNoId);
}

uint8_t MemoryBuffer::id_before(uint64_t frame) const {
  ChunkStorage joined;
  const size_t nearest = (frame - first_) / kStride;
  size_t stride = nearest;
  size_t unknown = 0;  // strides, from `nearest` down, that the answer also holds for
  std::optional<uint8_t> id;
  for (uint64_t end = frame;; --stride, ++unknown) {
    const uint64_t start = first_ + stride * kStride;
    id = last_id(raw().read(start, end, joined).bytes);
    if (id) break;
    if (const uint8_t known = known_[stride].load(std::memory_order_relaxed)) {
      id = known >> 1;
      break;
    }
    end = start;
  }
  for (size_t i = 0; i < unknown; ++i)
    known_[nearest - i].store(id_byte(*id), std::memory_order_relaxed);
  return *id;
}

std::optional<uint64_t> MemoryBuffer::find_break(uint64_t from, uint64_t to) const {
  from = frame_at(std::max(from, first_) + kFrameSize - 1);
  to = std::min(frame_at(std::max(to, first_) + kFrameSize - 1), end_);
  if (from >= to) return std::nullopt;
  ChunkStorage joined;
  const Bytes frames = raw().read(from, to, joined).bytes;
  static constexpr std::array<uint32_t, 4> kBarrier = {kFullSync, kFullSync, kFullSync, kFullSync};
  const Bytes barrier(reinterpret_cast<const uint8_t*>(kBarrier.data()), kFrameSize);
  for (size_t at = 0; at < frames.size(); at += kFrameSize - at % kFrameSize) {
    at += find_bytes(frames.subspan(at), barrier);
    if (at != frames.size() && at % kFrameSize == 0) return from + at;
  }
  return std::nullopt;
}

Chunk MemoryBuffer::read(uint8_t id, uint64_t from, uint64_t to, ChunkStorage& storage) const {
  from = std::max(from, first_);
  to = std::min(to, end_);
  if (from >= to) return {{}, from};

  const uint64_t base = frame_at(from);
  ChunkStorage joined;
  const Bytes frames = raw().read(base, frame_at(to + kFrameSize - 1), joined).bytes;
  if (storage.bytes.size() < frames.size()) storage.bytes.resize(frames.size());
  if (storage.distances.size() < frames.size()) storage.distances.resize(frames.size());
  const uint32_t* const distances = storage.distances.data();

  size_t end =
      unpack(frames, id, id_before(base), {storage.bytes.data(), storage.distances.data()});
  size_t begin = 0;
  while (begin < end && base + distances[begin] < from) ++begin;
  while (begin < end && base + distances[end - 1] >= to) --end;
  return {Bytes(storage.bytes).subspan(begin, end - begin), base, distances + begin};
}

void MemoryBuffer::add_to(Survey& survey, uint64_t from, uint64_t to, uint8_t current) const {
  ChunkStorage joined;
  for (; from < to; from += kStride)
    survey.add(raw().read(from, std::min(from + kStride, to), joined), current);
}

Survey MemoryBuffer::survey(uint64_t limit) const {
  Survey all;
  all.cut_bytes = raw().end() - end_;
  const uint64_t size = end_ - first_;
  if (size > limit) {
    const uint64_t samples = std::max<uint64_t>(limit / kStride, 1);
    for (uint64_t i = 0; i < samples; ++i) {
      const uint64_t from = frame_at(first_ + size / samples * i);
      add_to(all, from, std::min(from + kStride, end_), kNoId);
    }
    return all;
  }

  constexpr uint64_t kWorthAThread = 8 << 20;
  const uint64_t cores = std::max(std::thread::hardware_concurrency(), 1U);
  const uint64_t share = std::max(kWorthAThread, (size / cores / kStride + 1) * kStride);
  std::vector<std::future<Survey>> parts;
  for (uint64_t from = first_; from < end_; from += share) {
    parts.push_back(
        std::async(from == first_ ? std::launch::deferred : std::launch::async, [=, this] {
          Survey part;
          add_to(part, from, std::min(from + share, end_), id_before(from));
          return part;
        }));
  }
  for (std::future<Survey>& future : parts) {
    const Survey part = future.get();
    for (size_t id = 0; id < kIdCount; ++id) all.bytes[id] += part.bytes[id];
  }
  return all;
}

}  // namespace unspool::coresight
