#include "capture/btrace/btrace.h"

#include <algorithm>

#include "capture/btrace/stitch.h"
#include "capture/configure.h"
#include "capture/image_check.h"

namespace unspool::btrace {
namespace {

constexpr size_t kLongestPreamble = 64 << 10;

void add_blocks(const std::vector<Document>& reads, const std::string& file,
                const OpenOptions& options, CaptureData& capture) {
  capture.kind = "GDB btrace (Branch Trace Store)";
  Source& source = add_whole_source({.name = "bts", .file = file + "(blocks)"}, {},
                                    {"bts", bts::make_block_protocol}, Settings(file), options,
                                    std::make_shared<Sideband>(), capture);
  const auto protocol = source.recordings[0].protocol;
  source.recordings.clear();
  for (const Blocks& blocks : stitch(reads, capture.problems)) {
    if (!source.recordings.empty()) {
      source.recordings.back().fault_after = {
          .cause = FaultCause::kLostData,
          .detail = "the next read does not continue this one, as after a buffer overflow"};
    }
    const auto* first = reinterpret_cast<const uint8_t*>(blocks.data());
    const Buffer bytes(std::vector(first, first + blocks.size() * sizeof blocks[0]));
    source.recordings.push_back(
        {std::make_shared<PlainStream>(bytes, source.buffer_bytes), protocol});
    source.buffer_bytes += bytes.size();
  }
}

void add_pt(const std::vector<Document>& reads, const std::string& file, const OpenOptions& options,
            CaptureData& capture) {
  capture.kind = "GDB btrace (Intel Processor Trace)";
  Settings settings(file);
  std::vector<uint8_t> bytes;
  for (const Document& document : reads) {
    bytes.insert(bytes.end(), document.pt.begin(), document.pt.end());
    if (!document.cpu.empty()) settings.set("CPU", document.cpu);
  }
  add_whole_source({.name = "pt", .file = file + "(raw)"}, Buffer(std::move(bytes)),
                   protocol_type("pt"), settings, options, std::make_shared<Sideband>(), capture);
}

}  // namespace

bool recognises(const Input& input, const OpenOptions& /*options*/) {
  std::string head(as_text(input.contents.part(0, kLongestPreamble).bytes()));
  std::erase(head, '\0');  // of UTF-16
  const size_t root = std::min(head.find("<btrace"), head.find("<!DOCTYPE btrace"));
  // A program, or trace of one, can hold those letters too.
  const auto is_binary = [](char c) { return c > 0 && c < '\a'; };
  return root != std::string::npos && std::ranges::none_of(head.substr(0, root), is_binary);
}

void read(const Input& input, const OpenOptions& options, CaptureData& capture) {
  const std::string file = input.path;
  std::vector<Document> reads = read_documents(input.contents.bytes(), file);
  std::erase_if(reads, [](const Document& each) { return each.blocks.empty() && each.pt.empty(); });
  if (reads.empty()) {
    capture.kind = "GDB btrace (the trace is empty)";
    return;
  }
  const bool is_pt = !reads[0].pt.empty();
  for (const Document& document : reads) {
    if (document.pt.empty() != is_pt) continue;
    throw Error({document.place,
                 is_pt ? "this read is BTS, and those before it are Intel PT"
                       : "this read is Intel PT, and those before it are BTS",
                 "the two formats cannot be mixed; keep each recording in a file of its own"});
  }
  (is_pt ? add_pt : add_blocks)(reads, file, options, capture);
  reject_wrong_images(options, capture);
}

}  // namespace unspool::btrace
