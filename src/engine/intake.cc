#include "engine/intake.h"

#include <algorithm>
#include <array>
#include <utility>

namespace unspool {
namespace {

constexpr size_t kParcelBytes = 16 << 10;

}  // namespace

void Intake::feed(Bytes bytes) {
  if (bytes.empty()) return;
  if (!std::exchange(started_, true)) {
    problems_.clear();
    if (setup_.knows_layout()) choose_layout();
  }
  if (!layout_) {
    const Bytes more = bytes.first(std::min(bytes.size(), coresight::kLayoutBytes - head_.size()));
    head_.insert(head_.end(), more.begin(), more.end());
    if (head_.size() < coresight::kLayoutBytes) return;
    choose_layout();
    bytes = bytes.subspan(more.size());
  }
  separate(bytes);
}

void Intake::finish() {
  if (!started_) return;
  if (!layout_) choose_layout();
  if (separator_) {
    separator_->finish();
    gather_pieces();
  }
  ready.push_back({{}, true});
  forget_trace();
}

void Intake::reset() {
  ready.clear();
  forget_trace();
}

void Intake::forget_trace() {
  started_ = false;
  head_.clear();
  layout_.reset();
  separator_.reset();
  received_ = 0;
}

void Intake::choose_layout() {
  layout_ = setup_.find_layout(head_);
  if (const auto problem = setup_.skipped_start(*layout_)) problems_.push_back(*problem);
  if (layout_->framing != coresight::Framing::kNone) {
    separator_ = std::make_unique<live::Separator>(setup_, *layout_, problems_);
    separator_->allow_sorting();
  }
  separate(head_);
}

void Intake::separate(Bytes bytes) {
  while (!bytes.empty()) {
    const Bytes some = bytes.first(std::min(bytes.size(), kParcelBytes));
    bytes = bytes.subspan(some.size());
    if (separator_) {
      separator_->feed(some);
      gather_pieces();
      continue;
    }
    if (ready.empty() || ready.back().ends_trace ||
        ready.back().bytes.size() + some.size() > kParcelBytes)
      ready.push_back({{.base = received_}});
    ready.back().bytes.insert(ready.back().bytes.end(), some.begin(), some.end());
    received_ += some.size();
  }
}

// Pieces that were not sorted can be of a few bytes, so each source's are joined.
void Intake::gather_pieces() {
  std::array<Parcel*, coresight::kIdCount> open{};
  while (!separator_->empty()) {
    live::Piece piece = separator_->take();
    Parcel*& parcel = open[piece.id];
    if (!piece.distances.empty()) {
      ready.push_back({std::move(piece)});
      parcel = nullptr;
      continue;
    }
    if (piece.after_break) parcel = &ready.emplace_back(Parcel{{piece.id, true}});
    for (size_t i = 0; i < piece.bytes.size(); ++i) {
      const uint64_t offset = piece.offsets[i];
      if (parcel == nullptr || (!parcel->bytes.empty() && offset - parcel->base > UINT16_MAX))
        parcel = &ready.emplace_back(Parcel{{piece.id}});
      if (parcel->bytes.empty()) parcel->base = offset;
      parcel->bytes.push_back(piece.bytes[i]);
      parcel->distances.push_back(static_cast<uint32_t>(offset - parcel->base));
    }
  }
}

}  // namespace unspool
