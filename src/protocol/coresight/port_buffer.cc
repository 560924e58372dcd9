#include "protocol/coresight/port_buffer.h"

#include <algorithm>

#include "protocol/coresight/deframer.h"
#include "protocol/coresight/unpack.h"
#include "unspool/error.h"

namespace unspool::coresight {
namespace {

// Gathers one ID's bytes at offsets [from, to).
class Picker final : public FrameSink {
 public:
  Picker(uint8_t id, uint64_t from, uint64_t to, ChunkStorage& storage)
      : id_(id), from_(from), to_(to), storage_(storage) {}

  void restart(uint8_t current) { current_ = current; }

  void frames(const Chunk& frames) override {
    const size_t size = frames.bytes.size();
    const uint64_t first = frames.offset(0);
    const uint64_t last = frames.offset(size - 1);
    if (last >= from_ && first < to_) {
      if (storage_.bytes.size() < count_ + size) storage_.bytes.resize(2 * (count_ + size));
      if (storage_.distances.size() < count_ + size) storage_.distances.resize(2 * (count_ + size));
      Unpacked out{&storage_.bytes[count_], &storage_.distances[count_]};
      if (first >= from_ && last < to_ && last - first == size - 1) {
        out.first_distance = static_cast<uint32_t>(first - from_);
        count_ += unpack(frames.bytes, id_, current_, out);
      } else {
        keep_inside(frames, out, unpack(frames.bytes, id_, current_, out));
      }
    }
    current_ = last_id(frames.bytes).value_or(current_);
  }

  [[nodiscard]] Chunk chunk() const {
    return {Bytes(storage_.bytes).first(count_), from_, storage_.distances.data()};
  }

 private:
  void keep_inside(const Chunk& frames, const Unpacked& unpacked, size_t count) {
    for (size_t i = 0; i < count; ++i) {
      const uint64_t offset = frames.offset(unpacked.distances[i]);
      if (offset < from_ || offset >= to_) continue;
      storage_.bytes[count_] = unpacked.bytes[i];
      storage_.distances[count_++] = static_cast<uint32_t>(offset - from_);
    }
  }

  uint8_t id_;
  uint8_t current_ = kNoId;
  uint64_t from_;
  uint64_t to_;
  ChunkStorage& storage_;
  size_t count_ = 0;
};

}  // namespace

class PortBuffer::Indexer final : public FrameSink {
 public:
  // Stretches grow with the buffer, so that the index does not.
  explicit Indexer(PortBuffer& buffer)
      : buffer_(buffer),
        span_(std::max<uint64_t>(4096, (buffer.raw().end() - buffer.raw().begin()) >> 19)) {}

  void frames(const Chunk& frames) override {
    constexpr size_t kStep = 64 * kFrameSize;
    for (size_t at = 0; at < frames.bytes.size(); at += kStep) {
      Chunk some = frames.from(at);
      some.bytes = some.bytes.first(std::min(kStep, some.bytes.size()));
      add(some);
    }
  }

  void slipped(uint64_t offset) override {
    if (buffer_.breaks_.size() == kMaxBreaks) {
      throw Error({"the capture",
                   "the frames fall out of step more than " + std::to_string(kMaxBreaks) + " times",
                   "check the framing, and the port's width and speed"});
    }
    buffer_.breaks_.push_back(offset);
    current_ = kNoId;
    open_ = false;
  }

 private:
  void add(const Chunk& frames) {
    const uint64_t begin = frames.offset(0);
    const uint64_t end = frames.offset(frames.bytes.size() - 1) + 1;
    std::vector<Stretch>& stretches = buffer_.stretches_;
    if (!open_ || end - stretches.back().begin > span_) stretches.push_back({begin, end, current_});
    stretches.back().end = end;
    open_ = true;
    if (end - begin > span_) {
      auto& spread = stretches.back().spread = std::make_unique<SpreadFrame>();
      std::ranges::copy(frames.bytes, spread->bytes.begin());
      std::copy_n(frames.offsets, kFrameSize, spread->offsets.begin());
    }
    buffer_.survey_.add(frames, current_);
  }

  PortBuffer& buffer_;
  uint64_t span_;
  uint8_t current_ = kNoId;
  bool open_ = false;  // the last stretch can take more frames
};

PortBuffer::PortBuffer(std::shared_ptr<const ByteStream> bytes, uint64_t first, Framing framing)
    : FramedBuffer(std::move(bytes)), framing_(framing) {
  Indexer indexer(*this);
  survey_.cut_bytes = scan(framing, first, raw().end(), indexer);
}

size_t PortBuffer::scan(Framing framing, uint64_t from, uint64_t to, FrameSink& sink) const {
  constexpr uint64_t kStep = 64 << 10;
  Deframer deframer(framing, raw().begin());
  ChunkStorage joined;
  for (; from < to; from += kStep)
    deframer.feed(raw().read(from, std::min(from + kStep, to), joined), sink);
  return deframer.finish(sink);
}

std::optional<uint64_t> PortBuffer::find_break(uint64_t from, uint64_t to) const {
  const auto found = std::ranges::lower_bound(breaks_, from);
  return found != breaks_.end() && *found < to ? std::optional(*found) : std::nullopt;
}

Chunk PortBuffer::read(uint8_t id, uint64_t from, uint64_t to, ChunkStorage& storage) const {
  Picker picker(id, from, to, storage);
  for (auto stretch = std::ranges::upper_bound(stretches_, from, {}, &Stretch::end);
       stretch != stretches_.end() && stretch->begin < to; ++stretch) {
    picker.restart(stretch->id);
    if (stretch->spread) {
      picker.frames({.bytes = stretch->spread->bytes, .offsets = stretch->spread->offsets.data()});
    } else {
      scan(framing_ == Framing::kUnsynced ? Framing::kMemory : framing_, stretch->begin,
           stretch->end, picker);
    }
  }
  return picker.chunk();
}

}  // namespace unspool::coresight
