#pragma once

#include <array>
#include <deque>
#include <optional>
#include <vector>

#include "capture/raw/setup.h"
#include "protocol/coresight/deframer.h"

namespace unspool::live {

// Consecutive bytes of one trace ID, or of an unframed stream, whose ID is 0.
struct Piece {
  uint8_t id = 0;
  bool after_break = false;  // they do not continue that ID's earlier ones
  std::vector<uint8_t> bytes;
  std::vector<uint64_t> offsets;  // empty if the bytes lie together from `base` on
  uint64_t base = 0;
  std::vector<uint32_t> distances;  // from `base`, in place of offsets

  [[nodiscard]] Chunk chunk() const {
    return {bytes, base, distances.empty() ? nullptr : distances.data(),
            offsets.empty() ? nullptr : offsets.data()};
  }
};

// Sorts bytes into pieces as they arrive. A new trace ID's are held back until they have shown
// themselves to be of the protocol, by the same test as a stored buffer's.
class Separator final : private coresight::FrameSink {
 public:
  static constexpr size_t kLargestPiece = 4 << 10;

  Separator(raw::Setup& setup, const coresight::Layout& layout, std::vector<Problem>& problems)
      : setup_(setup), layout_(layout), problems_(problems), deframer_(layout.framing, 0) {}

  // Lets the bytes of one feed() be sorted by trace ID, which is far quicker.
  void allow_sorting() { may_sort_ = true; }
  void feed(Bytes bytes);
  // Whether hurry() might let something through.
  [[nodiscard]] bool holds_back() const { return unjudged_ || deframer_.holds_frames(); }
  // Lets through what looks right so far.
  void hurry();
  void finish();

  [[nodiscard]] uint64_t received() const { return received_; }
  [[nodiscard]] bool empty() const { return ready_.empty(); }
  Piece take();

 private:
  struct Stream {
    std::optional<bool> accepted;
    Audition audition;
    std::deque<Piece> held;
  };

  void frames(const Chunk& frames) override;
  void slipped(uint64_t offset) override;
  void sort(const Chunk& frames);
  void receive(uint8_t id, uint8_t byte, uint64_t offset);
  void audition(uint8_t id, uint8_t byte, uint64_t offset);
  void judge(uint8_t id, bool accepted);

  raw::Setup& setup_;
  coresight::Layout layout_;
  std::vector<Problem>& problems_;
  coresight::Deframer deframer_;
  uint8_t current_ = coresight::kNoId;
  std::array<Stream, coresight::kIdCount> streams_;
  std::deque<Piece> ready_;
  uint64_t received_ = 0;
  bool may_sort_ = false;
  ChunkStorage unpacked_;
  bool unjudged_ = false;  // bytes have been held back since the last hurry()
};

}  // namespace unspool::live
