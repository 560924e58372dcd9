// The first byte picks the trace that is replayed. With its top bit set, the rest goes to the stub
// as it is. Otherwise each line is made a packet, as changes would seldom keep a checksum right.
#include <absl/strings/str_split.h>

#include "archive.h"
#include "programs.h"
#include "replay/packets.h"
#include "seeds.h"
#include "target.h"
#include "unspool/replay.h"

namespace unspool::fuzz {
namespace {

// Two threads of x86, A64 with lost trace, and Thumb with exceptions.
const Capture& replayed(uint64_t number) {
  static const std::vector<Capture> kCaptures = {Archive::unpack(perf_intel_seeds()[0]).open(),
                                                 Archive::unpack(frame_seeds()[1]).open(),
                                                 Archive::unpack(snapshot_seeds()[2]).open()};
  return kCaptures[number % kCaptures.size()];
}

void check_replies(std::string_view replies) {
  using Found = replay::PacketReader::Found;
  replay::PacketReader reader;
  for (const char byte : replies) {
    const Found found = reader.take(byte);
    if (found == Found::kBadChecksum || found == Found::kTooLong)
      throw Finding("a reply is not a packet");
  }
}

void converse(Bytes input) {
  constexpr unsigned kMostTurns = 1000;  // far more than these traces need
  const uint64_t first = take(input, 1);
  GdbStub stub(replayed(bits(first, 5, 0)), {.threads = 1});
  for (const absl::string_view piece : absl::StrSplit(std::string(as_text(input)), '\n')) {
    const std::string line(piece);
    check_replies(stub.receive(bit(first, 7) ? line : replay::framed(line)));
    // With bit 6, the next line comes while a move is under way.
    for (unsigned turn = 0; stub.running() && !(bit(first, 6) && line.size() % 2 == 0); ++turn) {
      if (turn == kMostTurns) throw Finding("a move does not end");
      check_replies(stub.run());
    }
  }
}

Seeds conversations() {
  const auto monitor = [](std::string_view command) {
    return "qRcmd," + replay::in_hex(command) + "\n";
  };
  const std::string scripts[] = {
      "qSupported:swbreak+\nQStartNoAckMode\n?\nqC\nqAttached\nqOffsets\nHg7\nT8\ng\np10\nD",
      "qXfer:features:read:target.xml:0,fff\nqXfer:threads:read::0,fff\nm400000,10",
      "qXfer:libraries:read::0,fff\nqXfer:libraries-svr4:read::0,fff\nqXfer:exec-file:read::0,fff",
      "qXfer:traceframe-info:read::0,fff\nQTFrame:ffffffff\nqXfer:btrace-conf:read::0,ff",
      "Z0,400000,1\nZ1,10000,4\nbs\nbc\ns\nz0,400000,1\nc",
      "bs\nbs\nvCont?\nvCont;r10000,10040:7;c\nC05\nHc8\nbc\nk",
      "vFile:setfs:0\nvFile:open:2f783836,0,0\nvFile:pread:1,40,0\nvFile:fstat:1\nvFile:close:1",
      "Qbtrace:bts\nqXfer:btrace:read:all:0,fff\nbs\nqXfer:btrace:read:new:0,fff\nQbtrace:off",
      "qUnspool:stopped\nmdead000000000,40\nqUnspool:reverse-finish:7:0:400000\nbc",
      "qUnspool:stopped\nbs\nbs\nqUnspool:finish:1:0\nc",
      monitor("goto start") + monitor("gaps pass") + monitor("reach 10") + monitor("history 5") +
          "c\n" + monitor("threads") + monitor("goto end") + monitor("help")};
  Seeds seeds = {seed_of("\xc0+$bc#c5\n\3\n-$?#3f$g#00")};
  for (const std::string& script : scripts)
    for (const uint8_t trace : {0, 1, 2}) seeds.push_back(Seed{trace} + as_bytes(script));
  return seeds;
}

}  // namespace

std::vector<Target> stub_targets() { return {{"gdb-stub", converse, conversations}}; }

}  // namespace unspool::fuzz
