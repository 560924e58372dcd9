#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <stdexcept>
#include <utility>

#include "capture/capture_data.h"
#include "encoders/frames.h"
#include "engine/toy_protocol.h"
#include "support/decoding.h"
#include "support/files.h"
#include "support/paths.h"
#include "unspool/custom_protocol.h"
#include "unspool/stream_decoder.h"

namespace unspool::test {
namespace {

using Lines = std::vector<std::string>;
using Trace = std::vector<uint8_t>;

std::string sample_file(const char* name) { return source_dir() / "samples/queens" / name; }

OpenOptions sample_options() { return {.elfs = {{sample_file("queens")}}, .protocol = "etm4"}; }

template <typename Source>
void list_into(Lines& lines, Source& source) {
  while (const auto batch = source.next())
    for (const Element& each : batch->elements)
      lines.push_back(std::to_string(each.offset()) + " " + describe(*batch, each));
}

Lines listed(const Capture& capture) {
  Lines lines;
  Reader reader = capture.read({.threads = 1});
  list_into(lines, reader);
  return lines;
}

Lines listed(StreamDecoder& decoder, Bytes trace, size_t piece = SIZE_MAX) {
  Lines lines;
  while (!trace.empty()) {
    const size_t size = std::min(piece, trace.size());
    decoder.feed(trace.first(size));
    trace = trace.subspan(size);
    list_into(lines, decoder);
  }
  decoder.finish();
  list_into(lines, decoder);
  return lines;
}

// It gives at most `most` bytes at a time.
CodeCallback reading(const Code& code, size_t most, size_t& calls) {
  return [&code, most, &calls](uint64_t address, std::span<uint8_t> into) {
    ++calls;
    const Bytes bytes = code.bytes(0, address);
    const size_t size = std::min({most, bytes.size(), into.size()});
    std::ranges::copy(bytes.first(size), into.begin());
    return size;
  };
}

TEST(StreamDecoder, GivesWhatTheFileDoesWhateverThePieces) {
  const Trace framed = read_bytes(sample_file("trace.bin"));
  const Capture capture = Capture::open(sample_file("trace.bin"), sample_options());
  const Lines expected = listed(capture);
  ASSERT_GT(expected.size(), 5000U);
  for (const char* framing : {"", "memory"}) {
    StreamOptions options{.open = sample_options()};
    options.open.framing = framing;
    StreamDecoder decoder(options);
    for (const size_t piece : {1, 37, 1 << 20}) EXPECT_EQ(listed(decoder, framed, piece), expected);
    EXPECT_EQ(decoder.account().faults, 0U);
    EXPECT_TRUE(decoder.problems().empty());
  }
}

TEST(StreamDecoder, KeepsSourcesApartAcrossBreaks) {
  const Capture sample = Capture::open(sample_file(""));
  const ByteStream& stream = *sample.data()->sources[0].recordings[0].bytes;
  ChunkStorage storage;
  const Bytes bytes = stream.read(stream.begin(), stream.end(), storage).bytes;
  FrameEncoder encoder;
  for (int round = 0; round < 2; ++round) {
    for (size_t at = 0; at + 50 <= bytes.size(); at += 50)
      for (const uint8_t id : {0x10, 0x12}) encoder.add(id, bytes.subspan(at, 50));
    encoder.barrier();
  }
  const Trace memory = encoder.finish();

  const TempDir directory;
  for (const Trace& trace : {memory, with_port_syncs(memory, 40, 999)}) {
    const std::string file = directory.write(std::to_string(trace.size()), trace);
    Lines expected = listed(Capture::open(file, sample_options()));
    ASSERT_GT(expected.size(), 20000U);
    std::ranges::sort(expected);
    for (const size_t piece : {100, 5000}) {
      StreamOptions options{.open = sample_options()};
      if (trace == memory) options.open.framing = "memory";
      StreamDecoder decoder(options);
      Lines lines = listed(decoder, trace, piece);
      std::ranges::sort(lines);
      EXPECT_TRUE(lines == expected) << trace.size() << " bytes in pieces of " << piece;
    }
  }
}

TEST(StreamDecoder, AsksForCodeOnlyWhileItIsCold) {
  const Trace trace = read_bytes(sample_file("trace.bin"));
  const Capture capture = Capture::open(sample_file("trace.bin"), sample_options());
  const Lines expected = listed(capture);
  for (const size_t most : {3, 1 << 20}) {
    size_t calls = 0;
    StreamDecoder decoder(
        {.open = {.protocol = "etm4"}, .read_code = reading(capture.code(), most, calls)});
    EXPECT_EQ(listed(decoder, trace), expected);
    EXPECT_GT(std::exchange(calls, 0), 0U);
    EXPECT_EQ(listed(decoder, trace), expected);
    EXPECT_EQ(calls, 0U);
  }
}

// As a debugger's reader of memory does, it gives all that is asked for or nothing.
TEST(StreamDecoder, AsksForCodeWithinOnePage) {
  constexpr uint64_t kPage = 0x400000;
  Trace page = read_bytes(sample_file("queens"));
  page.resize(4096);
  const auto read_code = [&](uint64_t address, std::span<uint8_t> into) -> size_t {
    if (address < kPage || address + into.size() > kPage + page.size()) return 0;
    std::ranges::copy(Bytes(page).subspan(address - kPage, into.size()), into.begin());
    return into.size();
  };
  StreamDecoder decoder({.open = {.protocol = "etm4"}, .read_code = read_code});
  EXPECT_TRUE(listed(decoder, read_bytes(sample_file("trace.bin"))) ==
              listed(Capture::open(sample_file("trace.bin"), sample_options())));
}

TEST(StreamDecoder, CountsEachTraceApart) {
  const Trace trace = read_bytes(sample_file("trace.bin"));
  const Counts expected =
      Capture::open(sample_file("trace.bin"), sample_options()).count({.targets = true});
  StreamDecoder decoder({.open = sample_options(), .targets = true, .counting = true});
  for (int round = 0; round < 3; ++round) {
    decoder.feed(trace);
    decoder.finish();
    if (round == 1) decoder.code_changed();
    EXPECT_FALSE(decoder.next());
    const Counts counts = decoder.take_counts();
    EXPECT_EQ(counts.ranges, expected.ranges);
    EXPECT_EQ(counts.targets, expected.targets);
    EXPECT_LE(counts.account.scanned_bytes, trace.size());
  }
  EXPECT_TRUE(decoder.take_counts().ranges.empty());
}

TEST(StreamDecoder, RefusesWhatItCannotDo) {
  EXPECT_THROW(StreamDecoder({}), Error);
  EXPECT_THROW(StreamDecoder({.open = {.protocol = "nonesuch"}}), Error);
  EXPECT_THROW(StreamDecoder({.open = {.selection = {.last = 5}, .protocol = "pt"}}), Error);
  StreamDecoder decoder({.open = {.protocol = "pt"}});
  EXPECT_THROW(decoder.take_counts(), Error);
  EXPECT_THROW(decoder.add_code(UINT64_MAX - 1, Trace(4)), Error);
}

// x86 instructions straddle the pages in which a callback's code is kept.
TEST(StreamDecoder, FollowsAWorkloadThroughACallback) {
  NEEDS_CORPUS();
  const TempDir directory;
  directory.unpack(corpus() / "workloads/lua-x86_64");
  Trace trace = read_bytes(directory / "timed.pt");
  trace.resize(300'000);
  const Capture capture =
      Capture::open(directory.write("start.pt", trace), {.elfs = {{directory / "lua"}}});
  size_t calls = 0;
  StreamDecoder decoder({.open = {.protocol = "pt"},
                         .read_code = reading(capture.code(), SIZE_MAX, calls),
                         .counting = true});
  decoder.feed(trace);
  decoder.finish();
  const Counts counts = decoder.take_counts();
  EXPECT_GT(counts.ranges.size(), 1000U);
  EXPECT_EQ(counts.ranges, capture.count().ranges);
  EXPECT_EQ(counts.account.faults, capture.count().account.faults);
}

//   ff  sync    80 A A  address    81 N BYTES  custom    82 A A  exception    83 T  time
//   84  to the next indirect branch    85  damage    02..7f  outcomes below a marker bit
struct Little {
  size_t decode(std::span<const uint8_t> bytes, Emitter& out) {
    size_t at = 0;
    while (at < bytes.size()) {
      const auto rest = bytes.subspan(at);
      const uint8_t header = rest[0];
      const size_t size = header == 0x80 || header == 0x82 ? 3
                          : header == 0x81                 ? 2 + (rest.size() > 1 ? rest[1] : 0)
                          : header == 0x83                 ? 2
                                                           : 1;
      if (rest.size() < size) break;
      out.packet_at(at);
      apply(rest.first(size), out);
      at += size;
    }
    return at;
  }

  static void apply(std::span<const uint8_t> packet, Emitter& out) {
    const uint8_t header = packet[0];
    const uint64_t address = packet.size() == 3 ? packet[1] | packet[2] << 8 : 0;
    out.emit(Packet{.name = "little", .bytes = out.store(packet)});
    if (header == 0x80) out.jump(address, Isa::kA64);
    if (header == 0x81) out.emit(Custom{7, out.store(packet.subspan(2))});
    if (header == 0x82) out.run_to(address);
    if (header == 0x82) out.emit(Exception{.return_address = address, .has_return_address = true});
    if (header == 0x83) out.emit(Time{.value = packet[1]});
    if (header == 0x84) out.follow_to_indirect();
    if (header == 0x85) out.emit(Fault{FaultCause::kBadPacket});
    if (header >= 2 && header < 0x80) out.follow(header, std::bit_width(unsigned{header}) - 1);
  }

  bool operator==(const Little&) const = default;
};

class OwnProtocol : public testing::Test {
 protected:
  OwnProtocol() {
    const auto find_sync = [](Bytes bytes) -> std::optional<size_t> {
      return std::ranges::find(bytes, 0xff) - bytes.begin();
    };
    protocols_.add("little", Little{}, {.find_sync = find_sync});
    protocols_.add("stacked", Little{}, {.return_stack = 4});
    protocols_.add("decisions", Little{}, {.outcomes = OutcomesOf::kDecisions});
  }

  Capture open(const Trace& trace, OpenOptions options = {.protocol = "Little"}) {
    options.raws = {{directory_.write("code", code_), kStart}};
    return protocols_.open(directory_.write("trace" + std::to_string(++files_), trace), options);
  }

  // The starts of the ranges, and the kinds or causes of the rest.
  static std::string outline(const Capture& capture, const ReadOptions& options = {}) {
    std::string text;
    for (const Element& each : elements(capture, options)) {
      if (!text.empty()) text += ' ';
      if (each.kind() == ElementKind::kRange)
        text += std::to_string((each.range().start - kStart) / 4);
      else
        text += each.kind() == ElementKind::kFault ? name(each.fault().cause) : name(each.kind());
    }
    return text;
  }

  static constexpr uint64_t kStart = 0x1010;
  Trace code_ =
      bytes_of<uint32_t>({a64::kNop, a64::b_eq(-1), a64::bl(3), a64::kNop, a64::kBr, a64::kRet});
  ProtocolSet protocols_;
  TempDir directory_;
  int files_ = 0;
};

TEST_F(OwnProtocol, FollowsOutcomesAndAddresses) {
  EXPECT_EQ(outline(open({0x80, 0x10, 0x10, 0b11101, 0x80, 0x1c, 0x10, 0x82, 0x20, 0x10})),
            "0 0 2 5 3 exception");
  EXPECT_EQ(outline(open({0x80, 0x10, 0x10, 0b11110}, {.protocol = "stacked"})), "0 2 5 3");
  EXPECT_EQ(outline(open({0x80, 0x10, 0x10, 0b101, 0x84}, {.protocol = "decisions"})), "0 0 2 5");
}

TEST_F(OwnProtocol, ReportsWhatCannotBeFollowed) {
  EXPECT_EQ(outline(open({3, 3, 0x80, 0x10, 0x10, 3})), "unknown_address 0");
  EXPECT_EQ(outline(open({0x80, 0x10, 0x10, 0b11110})), "0 2 5 unknown_address");
  EXPECT_EQ(outline(open({0x80, 0x10, 0x10, 0x85, 3, 0x80, 0x10})), "bad_packet cut_packet");
  EXPECT_EQ(outline(open({0x80, 0, 0x70, 3})), "no_code");
}

TEST_F(OwnProtocol, EmitsWhatWasAskedFor) {
  const Capture capture = open({0x83, 9, 0x81, 2, 'h', 'i', 0x80, 0x10, 0x10, 3});
  EXPECT_EQ(outline(capture), "time custom 0");
  EXPECT_EQ(outline(capture, {.time = false}), "custom 0");
  EXPECT_EQ(outline(capture, {.packets = true}), "packet packet packet packet");
  Reader reader = capture.read();
  const Batch batch = *reader.next();
  EXPECT_EQ(batch.elements[1].offset(), 2U);
  EXPECT_EQ(batch.elements[1].custom().type, 7U);
  EXPECT_EQ(batch.text(batch.elements[1].custom().payload), "hi");
  EXPECT_EQ(capture.sources()[0].protocol, "little");
}

TEST_F(OwnProtocol, IsTheSameEveryWay) {
  Trace trace;
  for (uint8_t i = 0; i < 200; ++i) {
    trace.insert(trace.end(), {0xff, 0x80, 0x10, 0x10, 0x7f, 0x83, i, 0x81, 1, i, 0b11101});
    if (i % 7 == 0) trace.push_back(i);
  }
  const Capture capture = open(trace);
  EXPECT_EQ(difference_between_ways(capture), "");
  StreamDecoder decoder({.open = {.protocol = "little"}, .protocols = &protocols_});
  decoder.add_code(kStart, code_);
  for (const size_t piece : {1, 100}) EXPECT_EQ(listed(decoder, trace, piece), listed(capture));
}

TEST_F(OwnProtocol, ComesInFrames) {
  // ID 0x10 and seven bytes, then ID 0x11 and six. The odd ones have their low bits in the last.
  const Trace frame = {0x21, 0x80, 0x10, 0x10, 0x02, 0xff, 0x82, 0x09,
                       0x23, 0x85, 0x00, 0x85, 0x00, 0x85, 0x00, 0b1100};
  const OpenOptions options{
      .selection = {.trace_id = 0x10}, .protocol = "little", .framing = "memory"};
  EXPECT_EQ(outline(open(frame, options)), "0 time");
  StreamDecoder decoder({.open = options, .protocols = &protocols_});
  decoder.add_code(kStart, code_);
  EXPECT_EQ(listed(decoder, frame), listed(open(frame, options)));
  EXPECT_THROW(open(frame, {.protocol = "little", .framing = "memory"}), Error);
}

TEST_F(OwnProtocol, BelongsToItsSetAlone) {
  EXPECT_THROW(protocols_.add("LITTLE", Little{}), Error);
  EXPECT_THROW(protocols_.add("deep", Little{}, {.return_stack = 65}), Error);
  EXPECT_THROW(StreamDecoder({.open = {.protocol = "little"}}), Error);
  EXPECT_EQ(protocols_.open(sample_file(""), {}).sources().size(), 1U);
}

TEST_F(OwnProtocol, SeesChangedCodeOnceTold) {
  const Trace trace = {0x80, 0x10, 0x10, 3};
  const Capture before = open(trace);
  const Lines old_lines = listed(before);
  const Trace old_code = code_;
  code_ = bytes_of<uint32_t>({a64::kRet});
  const Capture after = open(trace);
  ASSERT_NE(listed(after), old_lines);

  const Trace* code = &old_code;
  bool throws = false;
  const auto read_code = [&](uint64_t address, std::span<uint8_t> into) -> size_t {
    if (throws) throw std::runtime_error("no memory");
    if (address - kStart >= code->size()) return 0;
    into[0] = (*code)[address - kStart];
    return 1;
  };
  StreamDecoder decoder(
      {.open = {.protocol = "little"}, .protocols = &protocols_, .read_code = read_code});
  EXPECT_EQ(listed(decoder, trace), old_lines);
  code = &code_;
  decoder.code_changed();
  throws = true;
  EXPECT_THROW(listed(decoder, trace), std::runtime_error);
  throws = false;
  EXPECT_EQ(listed(decoder, trace), listed(after));

  decoder.add_code(kStart, old_code);
  decoder.feed(Bytes(trace).first(2));
  EXPECT_FALSE(decoder.next());
  decoder.reset();
  EXPECT_EQ(listed(decoder, trace), old_lines);
}

}  // namespace
}  // namespace unspool::test
