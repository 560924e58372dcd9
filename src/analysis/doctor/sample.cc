#include "analysis/doctor/sample.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "protocol/coresight/framed_buffer.h"
#include "protocol/protocol.h"

namespace unspool::doctor {
namespace {

constexpr size_t kMostStreams = 32;
constexpr uint64_t kMostStreamBytes = 1 << 20;
constexpr uint64_t kStep = 64 << 10;

std::vector<Buffer> pieces_of(const ByteStream& stream, uint64_t size) {
  std::vector<Buffer> pieces;
  std::vector<uint8_t> piece;
  ChunkStorage storage;
  uint64_t left = std::min(size, kMostStreamBytes);
  for (uint64_t at = stream.begin(); at < stream.end() && left != 0;) {
    const uint64_t to = std::min(at + kStep, stream.end());
    const std::optional<uint64_t> lost = stream.find_break(at, to);
    const Bytes bytes = stream.read(at, lost.value_or(to), storage).bytes;
    piece.insert(piece.end(), bytes.begin(), bytes.end());
    left -= std::min<uint64_t>(left, bytes.size());
    if (lost && !piece.empty()) pieces.emplace_back(std::exchange(piece, {}));
    at = lost ? *lost + 1 : to;
  }
  if (!piece.empty()) pieces.emplace_back(std::move(piece));
  return pieces;
}

class Window final : public ByteStream {
 public:
  Window(std::shared_ptr<const ByteStream> whole, uint64_t begin, uint64_t end)
      : whole_(std::move(whole)), begin_(begin), end_(end) {}

  [[nodiscard]] uint64_t begin() const override { return begin_; }
  [[nodiscard]] uint64_t end() const override { return end_; }
  [[nodiscard]] Chunk read(uint64_t from, uint64_t to, ChunkStorage& storage) const override {
    return whole_->read(from, to, storage);
  }
  [[nodiscard]] std::optional<uint64_t> find_break(uint64_t from, uint64_t to) const override {
    return whole_->find_break(from, to);
  }

 private:
  std::shared_ptr<const ByteStream> whole_;
  uint64_t begin_;
  uint64_t end_;
};

uint64_t span_of(const Recording& recording) {
  return recording.bytes->end() - recording.bytes->begin();
}

// Adds what the recording has between two distances from its start.
void add_window(const Recording& recording, uint64_t from, uint64_t to,
                std::vector<Recording>& kept) {
  const ByteStream& bytes = *recording.bytes;
  uint64_t begin = bytes.begin() + from;
  const uint64_t end = bytes.begin() + to;
  if (from != 0) {
    ChunkStorage storage;
    const Chunk chunk = bytes.read(begin, end, storage);
    const std::optional<size_t> sync = recording.protocol->find_sync(chunk);
    if (!sync) return;
    begin = chunk.offset(*sync);
  }
  kept.push_back({std::make_shared<Window>(recording.bytes, begin, end), recording.protocol,
                  end == bytes.end() ? recording.fault_after : std::nullopt});
}

std::vector<Recording> samples_of(const Source& source, uint64_t size, uint64_t most) {
  constexpr uint64_t kWindows = 32;
  const uint64_t head = most / 2;
  const uint64_t stride = (size - head) / kWindows;
  // Counted through all the recordings. The last window ends where they do.
  std::vector<std::pair<uint64_t, uint64_t>> spans = {{0, head}};
  for (uint64_t i = kWindows; i-- > 0;)
    spans.emplace_back(size - i * stride - head / kWindows, size - i * stride);

  std::vector<Recording> kept;
  uint64_t start = 0;
  for (const Recording& recording : source.recordings) {
    const uint64_t end = start + span_of(recording);
    for (const auto& [from, to] : spans) {
      if (from < end && to > start)
        add_window(recording, std::max(from, start) - start, std::min(to, end) - start, kept);
    }
    start = end;
  }
  return kept;
}

}  // namespace

std::vector<Stream> streams_of(const Buffer& buffer, const coresight::Layout& layout) {
  // Searching these for a sync point is quick, and Intel PT's can lie far apart.
  if (layout.framing == coresight::Framing::kNone) {
    const Buffer start = buffer.part(0, kExaminedBytes);
    return {{std::nullopt, start.size(), {start}}};
  }
  // Seeking the step of frames that are not there is slow, and so is a port that has no syncs.
  const uint64_t most =
      layout.framing == coresight::Framing::kUnsynced ? kSearchedBytes / 16 : kSearchedBytes;
  const auto frames = coresight::FramedBuffer::make(
      std::make_shared<PlainStream>(buffer.part(0, most)), layout.framing, layout.skip);
  const coresight::Survey survey = frames->survey();
  std::vector<Stream> streams;
  for (const uint8_t id : survey.ids()) streams.push_back({id, survey.bytes[id]});
  std::ranges::stable_sort(streams, std::greater{}, &Stream::size);
  for (Stream& stream : std::span(streams).first(std::min(streams.size(), kMostStreams)))
    stream.pieces = pieces_of(*frames->stream(*stream.id), stream.size);
  std::ranges::sort(streams, {}, &Stream::id);
  return streams;
}

bool keep_samples(CaptureData& capture, uint64_t most) {
  constexpr uint64_t kLeastShare = 64 << 10;
  const uint64_t share = std::max(most / std::max<size_t>(capture.sources.size(), 1), kLeastShare);
  bool cut = false;
  for (Source& source : capture.sources) {
    uint64_t size = 0;
    for (const Recording& recording : source.recordings) size += span_of(recording);
    if (size <= share) continue;
    source.recordings = samples_of(source, size, share);
    cut = true;
  }
  return cut;
}

}  // namespace unspool::doctor
