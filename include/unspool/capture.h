// Opens a trace of any kind and hands out what ran:
//
//   unspool::Capture capture = unspool::Capture::open("snapshot/");
//   unspool::Reader reader = capture.read();
//   while (const auto batch = reader.next())
//     for (const unspool::Element& element : batch->elements) ...
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "unspool/account.h"
#include "unspool/code.h"
#include "unspool/counts.h"
#include "unspool/element.h"
#include "unspool/error.h"
#include "unspool/options.h"
#include "unspool/source.h"

namespace unspool {

struct CaptureData;
class BatchStream;

}  // namespace unspool

namespace [[gnu::visibility("default")]] unspool {

// One pass over a capture. Use it from one thread; it decodes ahead on others.
class Reader {
 public:
  Reader(Reader&&) noexcept;
  Reader& operator=(Reader&&) noexcept;
  ~Reader();

  // The next elements, never none; nothing at the end.
  std::optional<Batch> next();
  // Of what next() has handed out so far.
  [[nodiscard]] Account account() const;

 private:
  friend class Capture;
  explicit Reader(std::unique_ptr<BatchStream> stream);

  std::unique_ptr<BatchStream> stream_;
};

// A cheap handle: copies share the open files, and a Reader keeps them open.
class Capture {
 public:
  // `input` is a file, a directory or a stream; its content tells its kind. Throws Error.
  static Capture open(const std::string& input, const OpenOptions& options = {});
  explicit Capture(std::shared_ptr<const CaptureData> data);
  // Whether `input` is "-", "unix:PATH", "tcp:HOST:PORT" or a FIFO.
  [[nodiscard]] static bool is_stream(const std::string& input);

  // See OpenOptions::live. Elements then come in the order of arrival, there is a source for each
  // trace ID that could come, and trace_bytes() and problems() grow as it is read.
  [[nodiscard]] bool is_live() const;

  // The container, in words: "Arm debug snapshot".
  [[nodiscard]] const std::string& kind() const;
  // Those that OpenOptions::selection admits.
  [[nodiscard]] std::span<const SourceInfo> sources() const;
  [[nodiscard]] const Code& code() const;
  [[nodiscard]] const Thread& thread(uint32_t index) const;
  // The size of the buffers that hold the sources.
  [[nodiscard]] uint64_t trace_bytes() const;
  // The paths of the input's own files, selected or not. Images are in Code::images.
  [[nodiscard]] std::span<const std::string> files() const;
  // What was wrong with the input without making it unusable.
  [[nodiscard]] std::span<const Problem> problems() const;

  [[nodiscard]] Reader read(const ReadOptions& options = {}) const;
  // What read() would give, summed. It costs by the trace byte and not by the instruction.
  [[nodiscard]] Counts count(const ReadOptions& options = {}) const;

  // For the library's own use.
  [[nodiscard]] const std::shared_ptr<const CaptureData>& data() const { return data_; }

 private:
  std::shared_ptr<const CaptureData> data_;
  std::shared_ptr<const std::vector<SourceInfo>> sources_;
};

}  // namespace unspool
