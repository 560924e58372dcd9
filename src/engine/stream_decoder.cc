#include "unspool/stream_decoder.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "capture/stored.h"
#include "code/supplied_code.h"
#include "engine/intake.h"
#include "engine/ledger.h"
#include "engine/worker.h"
#include "flow/passage.h"
#include "unspool/custom_protocol.h"

namespace unspool {
namespace {

constexpr const char* kStreamName = "the trace";

raw::Setup stream_setup(const StreamOptions& options) {
  const OpenOptions& open = options.open;
  const Selection& selection = open.selection;
  if (open.protocol.empty())
    throw Error({kStreamName, "has no protocol", "name one, such as pt or etm4"});
  if (selection.buffer || selection.cpu || selection.pid || selection.tid || selection.time ||
      selection.instructions || selection.last)
    throw Error({kStreamName, "can be selected from by trace ID alone", "open it as a file"});
  const CustomProtocol* custom =
      options.protocols != nullptr ? options.protocols->find(open.protocol) : nullptr;
  if (custom != nullptr) return {kStreamName, open, *custom};
  return {Input{kStreamName}, open};
}

}  // namespace

// The Worker, which has the caches, outlasts the traces. Each of those has Feeds of its own.
class [[gnu::visibility("hidden")]] StreamDecoder::Impl {
 public:
  explicit Impl(const StreamOptions& options)
      : setup_(stream_setup(options)),
        supplied_(options.read_code),
        job_(data_,
             {.time = options.time,
              .packets = options.packets,
              .targets = options.targets,
              .tuning = options.tuning},
             options.counting),
        earlier_(options.targets) {
    if (options.read_code) data_->code.map_supplied(supplied_);
    map_images(options.open, data_->code);
    output_.defers = true;
  }

  // A walk that was cut short leaves the caches half written.
  template <typename Action>
  auto guarded(Action action) {
    try {
      return action();
    } catch (...) {
      reset();
      worker_.emplace(job_);
      earlier_ = Tally(job_.targets);
      throw;
    }
  }

  void feed(Bytes bytes) {
    if (!job_.counting) return intake_.feed(bytes);
    // In parts, so that a long trace is not copied whole.
    constexpr size_t kPart = 64 << 10;
    for (size_t at = 0; at < bytes.size(); at += kPart) {
      intake_.feed(bytes.subspan(at, std::min(kPart, bytes.size() - at)));
      drain();
    }
  }

  void finish() {
    intake_.finish();
    if (job_.counting) drain();
  }

  void reset() {
    intake_.reset();
    lanes_.clear();
    unfolder_ = {};
    output_.open_gap.reset();
  }

  std::optional<Batch> next() {
    while (!job_.counting) {
      if (const std::optional<Batch> batch = unfolder_.next()) return batch;
      const std::optional<uint8_t> id = step();
      if (!id) break;
      unfolder_.start(output_, *id);
    }
    return std::nullopt;
  }

  Counts take_counts() {
    set_counts_aside();
    Counts counts = std::exchange(earlier_, Tally(job_.targets)).counts(data_->code);
    counts.account = ledger_->account();
    ledger_.emplace(data_->code);
    return counts;
  }

  // Runs are expanded by reading their code again, so this comes before any change to it.
  void start_caches_afresh() {
    set_counts_aside();
    worker_.emplace(job_);
    supplied_.clear();
  }

  [[nodiscard]] bool counting() const { return job_.counting; }
  [[nodiscard]] Account account() const { return ledger_->account(); }
  [[nodiscard]] std::span<const Problem> problems() const { return intake_.problems(); }
  [[nodiscard]] CodeMap& code() const { return data_->code; }

 private:
  struct Lane {
    Feed feed;
    uint64_t scanned = 0;
  };

  void set_counts_aside() {
    if (job_.counting) earlier_.merge(std::exchange(worker_->harvest(), Tally(job_.targets)));
  }

  void drain() {
    while (step()) {
    }
  }

  // Decodes into output_, and returns for which trace ID; nothing if it needs more bytes.
  std::optional<uint8_t> step() {
    std::deque<Intake::Parcel>& ready = intake_.ready;
    while (!ready.empty() && ready.front().ends_trace && lanes_.empty()) ready.pop_front();
    if (ready.empty()) return std::nullopt;
    if (supplied_.memory() > job_.tuning.cache_bytes) start_caches_afresh();

    const Protocol& protocol = *setup_.protocol();
    output_.clear();
    Walker& walker = worker_->walker(protocol, output_);
    const Intake::Parcel& parcel = ready.front();
    const uint8_t id = parcel.ends_trace ? lanes_.begin()->first : parcel.id;
    if (parcel.ends_trace) {
      lanes_.begin()->second.feed.finish(walker);
      lanes_.erase(lanes_.begin());
    } else {
      if (!lanes_.contains(id)) lanes_.emplace(id, Lane{Feed(protocol.decoder(job_.options))});
      auto& [feed, scanned] = lanes_.at(id);
      if (parcel.after_break) feed.restart(protocol.decoder(job_.options), walker);
      worker_->push(feed, parcel.chunk(), walker);
      const uint64_t end = std::max(scanned, feed.end());
      ledger_->add_scanned(end - std::exchange(scanned, end));
      ready.pop_front();
    }
    ledger_->add(id, output_.gaps());
    return id;
  }

  raw::Setup setup_;
  Intake intake_{setup_};
  SuppliedCode supplied_;
  std::shared_ptr<CaptureData> data_ = std::make_shared<CaptureData>();
  Job job_;
  std::optional<Worker> worker_{std::in_place, job_};
  Tally earlier_;  // what was counted with caches that are gone
  std::optional<Ledger> ledger_{std::in_place, data_->code};
  std::map<uint8_t, Lane> lanes_;  // by trace ID
  Output output_;
  Unfolder unfolder_;
};

StreamDecoder::StreamDecoder(const StreamOptions& options)
    : impl_(std::make_unique<Impl>(options)) {}
StreamDecoder::StreamDecoder(StreamDecoder&&) noexcept = default;
StreamDecoder& StreamDecoder::operator=(StreamDecoder&&) noexcept = default;
StreamDecoder::~StreamDecoder() = default;

void StreamDecoder::feed(std::span<const uint8_t> bytes) {
  impl_->guarded([&] { impl_->feed(bytes); });
}

void StreamDecoder::finish() {
  impl_->guarded([&] { impl_->finish(); });
}

void StreamDecoder::reset() { impl_->reset(); }

std::optional<Batch> StreamDecoder::next() {
  return impl_->guarded([&] { return impl_->next(); });
}

Counts StreamDecoder::take_counts() {
  if (!impl_->counting())
    throw Error({"the decoder", "lists, and does not count", "make it with counting on"});
  return impl_->guarded([&] { return impl_->take_counts(); });
}

Account StreamDecoder::account() const { return impl_->account(); }

std::span<const Problem> StreamDecoder::problems() const { return impl_->problems(); }

void StreamDecoder::add_code(uint64_t address, std::span<const uint8_t> bytes) {
  const std::string name = fmt::format("the code at {:#x}", address);
  if (bytes.empty() || bytes.size() > UINT64_MAX - address)
    throw Error({name, "is empty, or does not fit in memory", "check its address and its size"});
  code_changed();
  CodeMap& code = impl_->code();
  const uint32_t image = code.add_image({name}, Buffer({bytes.begin(), bytes.end()}));
  code.map(0, {address, address + bytes.size(), 0, image});
}

void StreamDecoder::code_changed() {
  impl_->guarded([&] { impl_->start_caches_afresh(); });
}

const Code& StreamDecoder::code() const { return impl_->code(); }

}  // namespace unspool
