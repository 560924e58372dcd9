#include "unspool/capture.h"

#include <set>

#include "capture/live/live_input.h"
#include "capture/open.h"
#include "engine/live_stream.h"
#include "engine/merge.h"
#include "engine/pass.h"
#include "engine/seek/count_listed.h"
#include "engine/seek/filter.h"

namespace unspool {

Reader::Reader(std::unique_ptr<BatchStream> stream) : stream_(std::move(stream)) {}
Reader::Reader(Reader&&) noexcept = default;
Reader& Reader::operator=(Reader&&) noexcept = default;
Reader::~Reader() = default;

std::optional<Batch> Reader::next() { return stream_->next(); }

Account Reader::account() const { return stream_->account(); }

Capture Capture::open(const std::string& input, const OpenOptions& options) {
  return Capture(open_capture(input, options));
}

Capture::Capture(std::shared_ptr<const CaptureData> data) : data_(std::move(data)) {
  auto sources = std::make_shared<std::vector<SourceInfo>>();
  for (const Source& source : data_->sources) sources->push_back(source.info);
  sources_ = std::move(sources);
}

bool Capture::is_stream(const std::string& input) { return live::Channel::is_one(input); }

bool Capture::is_live() const { return data_->live != nullptr; }

const std::string& Capture::kind() const { return data_->kind; }

std::span<const SourceInfo> Capture::sources() const { return *sources_; }

const Code& Capture::code() const { return data_->code; }

const Thread& Capture::thread(uint32_t index) const { return data_->threads.at(index); }

uint64_t Capture::trace_bytes() const {
  if (is_live()) return data_->live->received();
  uint64_t total = 0;
  std::set<std::string_view> buffers;
  for (const Source& source : data_->sources) {
    if (buffers.insert(source.info.buffer).second) total += source.buffer_bytes;
  }
  return total;
}

std::span<const std::string> Capture::files() const { return data_->files; }

std::span<const Problem> Capture::problems() const {
  return is_live() ? data_->live->problems() : data_->problems;
}

Reader Capture::read(const ReadOptions& options) const {
  if (selects_parts(data_->selection)) return Reader(select_parts(data_, options));
  if (is_live()) return Reader(std::make_unique<LiveStream>(data_, options, false));
  return Reader(merge_sources(data_, options));
}

Counts Capture::count(const ReadOptions& options) const {
  if (selects_parts(data_->selection)) return count_listed(*this, options);
  if (is_live()) return LiveStream(data_, options, true).count();
  return Pass(data_, options, true, false).count();
}

}  // namespace unspool
