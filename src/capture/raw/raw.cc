#include "capture/raw/raw.h"

#include <fmt/core.h>

#include <algorithm>

#include "capture/frame_problems.h"
#include "capture/image_check.h"
#include "capture/raw/likely_settings.h"
#include "capture/raw/setup.h"
#include "capture/shedder.h"
#include "protocol/coresight/framed_buffer.h"

namespace unspool::raw {
namespace {

bool passes_audition(const ByteStream& stream, uint64_t size, Trial& trial) {
  constexpr uint64_t kStep = 4 << 10;
  Audition audition;
  ChunkStorage storage;
  for (uint64_t at = stream.begin(); at < stream.end() && audition.heard().size() < size;
       at += kStep) {
    const Chunk chunk = stream.read(at, std::min(at + kStep, stream.end()), storage);
    if (const std::optional<bool> verdict = audition.hear(chunk.bytes, trial)) return *verdict;
  }
  return audition.convinced(trial, true);
}

// Gives `problem` a more exact remedy, if some common configuration reads any of `ids`.
void suggest_settings(const Input& input, const OpenOptions& options,
                      const coresight::FramedBuffer& buffer, const coresight::Survey& survey,
                      std::span<const uint8_t> ids, Problem& problem) {
  constexpr size_t kMostIds = 16;  // stale memory has a hundred
  constexpr uint64_t kSampleBytes = 256 << 10;
  const std::string_view protocol = protocol_type(options.protocol).name;
  size_t most_decoded = 0;
  std::vector<SettingValues> best;
  std::vector<uint8_t> readable;
  for (const SettingValues& more : likely_settings(protocol, options.settings)) {
    OpenOptions tried = options;
    tried.settings.insert(more.begin(), more.end());
    Setup setup(input, tried);
    size_t decoded = 0;
    std::vector<uint8_t> passed;
    for (const uint8_t id : ids.first(std::min(ids.size(), kMostIds))) {
      const std::shared_ptr<const ByteStream> stream = buffer.stream(id);
      if (!passes_audition(*stream, survey.bytes[id], setup.trial())) continue;
      ChunkStorage storage;
      const uint64_t end = std::min(stream->begin() + kSampleBytes, stream->end());
      decoded += setup.trial().run(stream->read(stream->begin(), end, storage).bytes).decoded;
      passed.push_back(id);
    }
    if (decoded > most_decoded) {
      most_decoded = decoded;
      readable = passed;
      best.clear();
    }
    if (decoded == most_decoded) best.push_back(more);
  }
  if (most_decoded == 0) return;
  problem.remedy = fmt::format("give the trace unit's registers: for {} that is {}",
                               trace_ids(readable), advice(best));
}

// For a pass that reads every byte once.
class SheddingStream final : public ByteStream {
 public:
  SheddingStream(const Input& input, const ByteStream& bytes) : shedder_(input), bytes_(bytes) {}

  [[nodiscard]] uint64_t begin() const override { return bytes_.begin(); }
  [[nodiscard]] uint64_t end() const override { return bytes_.end(); }
  [[nodiscard]] Chunk read(uint64_t from, uint64_t to, ChunkStorage& storage) const override {
    shedder_.passed(to - from);
    return bytes_.read(from, to, storage);
  }

 private:
  Shedder shedder_;
  const ByteStream& bytes_;
};

// Only the whole buffer tells which sources there are, but samples can show the one that is wanted.
coresight::Survey find_ids(const Input& input, const OpenOptions& options,
                           const std::shared_ptr<const ByteStream>& bytes,
                           const coresight::Layout& layout, const coresight::FramedBuffer& buffer) {
  constexpr uint64_t kSampleBytes = 1 << 20;
  if (layout.framing != coresight::Framing::kMemory) return buffer.survey();
  if (const std::optional<uint32_t> id = options.selection.trace_id;
      id && *id < coresight::kIdCount) {
    const coresight::Survey samples = buffer.survey(kSampleBytes);
    if (samples.bytes[*id] != 0) return samples;
  }
  const auto whole = std::make_shared<SheddingStream>(input, *bytes);
  return coresight::FramedBuffer::make(whole, layout.framing, layout.skip)->survey();
}

void add_framed_sources(const Input& input, const OpenOptions& options,
                        const std::shared_ptr<const ByteStream>& bytes,
                        const coresight::Layout& layout, Setup& setup, CaptureData& capture) {
  const auto buffer = coresight::FramedBuffer::make(bytes, layout.framing, layout.skip);
  const coresight::Survey survey = find_ids(input, options, bytes, layout, *buffer);
  const std::vector<uint8_t> ids = survey.ids();
  if (ids.empty())
    throw Error({setup.file(), "no frame holds trace of any source",
                 "if the formatter was off, give --framing none"});
  if (const auto problem = setup.skipped_start(layout)) capture.problems.push_back(*problem);
  if (survey.cut_bytes != 0)
    capture.problems.push_back(cut_frame(setup.file(), bytes->end(), survey.cut_bytes));

  std::vector<uint8_t> others;
  for (const uint8_t id : ids) {
    const std::shared_ptr<const ByteStream> stream = buffer->stream(id);
    if (const std::optional<Problem> problem = setup.undecoded_stream(id)) {
      capture.problems.push_back(*problem);
    } else if (!setup.wanted(id) || setup.vouched_for(id) ||
               passes_audition(*stream, survey.bytes[id], setup.trial())) {
      capture.sources.push_back(
          {setup.source(layout.framing, id), {{stream, setup.protocol()}}, bytes->end()});
    } else {
      others.push_back(id);
    }
  }
  if (!others.empty()) {
    capture.problems.push_back(setup.other_protocol(others));
    suggest_settings(input, options, *buffer, survey, others, capture.problems.back());
  }
  if (!capture.sources.empty()) return;
  capture.problems.back().remedy.insert(0, "ask `unspool doctor`, or ");
  throw Error(capture.problems.back());
}

}  // namespace

bool recognises(const Input& input, const OpenOptions& options) {
  return !input.is_directory && !protocol_name(input.contents.bytes(), options).empty();
}

void read(const Input& input, const OpenOptions& options, CaptureData& capture) {
  Setup setup(input, options);
  read_with(setup, input, options, capture);
}

void read_with(Setup& setup, const Input& input, const OpenOptions& options, CaptureData& capture) {
  const coresight::Layout layout = setup.find_layout(input.contents.bytes());
  capture.kind = setup.kind(layout.framing);
  const auto bytes = std::make_shared<PlainStream>(setup.oldest_first(input.contents));
  if (layout.framing == coresight::Framing::kNone) {
    capture.sources.push_back(
        {setup.source(layout.framing, {}), {{bytes, setup.protocol()}}, bytes->end()});
  } else {
    add_framed_sources(input, options, bytes, layout, setup, capture);
  }
  reject_wrong_images(options, capture);
}

}  // namespace unspool::raw
