// Synthetic traces of a real program's run, and what its instructions move.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <random>
#include <set>

#include "code/isa/transfer.h"
#include "scenario.h"
#include "support/process.h"
#include "support/reference_listing.h"
#include "thumb_run.h"

namespace unspool::test {
namespace {

const ThumbRun& thumb_run() {
  static const ThumbRun kRun = run_thumb_program();
  return kRun;
}

TEST(LargeThumbRun, DecodesFromEtm3WithItsData) {
  const ThumbRun& run = thumb_run();
  std::vector<std::string> truth;
  std::set<std::pair<int, Direction>> kinds;
  for (size_t i = 0; i < run.path.size(); ++i) {
    truth.push_back(fmt::format("{:x} {}", run.path[i].address, run.path[i].taken));
    for (const Data& access : run.accesses[i]) {
      truth.push_back(describe({}, Element(0, access)));
      kinds.emplace(access.size, access.direction);
    }
  }
  ASSERT_GT(run.path.size(), 3000U);
  ASSERT_EQ(kinds.size(), 6U);

  for (const bool hard : {false, true}) {
    const Etm3Options options{.cycle_accurate = hard, .data = true, .misses = hard};
    const Capture capture = make_capture(make_protocol("etm3", options.registers()),
                                         encode_etm3(run.path, options, run.accesses), {run.code});
    std::vector<std::string> ours;
    for (const Element& element : elements(capture)) {
      if (element.kind() == ElementKind::kRange)
        ours.push_back(fmt::format("{:x} {}", element.range().start, element.range().taken));
      if (element.kind() == ElementKind::kData || element.kind() == ElementKind::kFault)
        ours.push_back(describe({}, element));
    }
    EXPECT_EQ(ours, truth);
    EXPECT_EQ(difference_between_ways(capture), "");
  }
}

TEST(LargeThumbRun, DecodesFromAWrappedMicroTraceBuffer) {
  const ThumbRun& run = thumb_run();
  const MtbDump dump = encode_mtb(run.path, 1024);
  ASSERT_TRUE(bit(dump.position, 2));
  const TempDir directory;
  const Finished finished = run_unspool(
      {"decode", directory.write("mtb.bin", dump.ram), "--protocol", "mtb", "--raw",
       fmt::format("{}@{:#x}", directory.write("text", run.code.bytes), run.code.address), "--set",
       fmt::format("POSITION={}", dump.position), "--set",
       fmt::format("PC={}", run.path.back().next), "--format", "addresses", "--strict"});
  ASSERT_EQ(finished.status, 0) << finished.err;

  // From the oldest of the 128 branches that are left.
  auto first = run.path.end();
  for (int left = 128; left > 0; left -= first->taken && is_branch(first->kind)) --first;
  const std::vector<uint64_t> truth = addresses(ArmPath(first, run.path.end()));
  EXPECT_TRUE(finished.out ==
              std::string_view(reinterpret_cast<const char*>(truth.data()), 8 * truth.size()));
}

// It departs from the specification in three ways, which this avoids: it never finishes a packet
// that has an address and the value 0, it expects an address in every Value not traced packet, and
// it reads the value from the wrong place after an address of several bytes. It lists no addresses.
TEST(LargeThumbRun, HasTheDataPacketsThatOpencsdLists) {
  const ThumbRun& run = thumb_run();
  std::vector<std::vector<Data>> accesses = run.accesses;
  for (std::vector<Data>& ones : accesses) {
    if (!ones.empty() && ones[0].value == 0) ones[0].has_value = false;
  }
  const Etm3Options options{.data = true, .misses = true};
  std::vector<uint8_t> trace = encode_etm3(run.path, options, accesses);
  trace.insert(trace.end(), {0x02, 0x50, 0x62});
  const TempDir directory;
  write_etm3_snapshot(directory, options, trace, {run.code});
  const std::string listing =
      output_of({"trc_pkt_lister", "-ss_dir", ".", "-logstdout", "-logfilename", "/dev/null"},
                {.directory = directory.path()});

  const auto line = [&](uint64_t offset, std::string_view name, uint64_t value, uint64_t tag) {
    const bool misread = name == "NORM_DATA" && bit(trace[offset], 5) && bit(trace[offset + 1], 7);
    return fmt::format("{} {} value={:x} tag={}", offset, name, misread ? 0 : value, tag);
  };
  std::vector<std::string> theirs;
  for (const ReferenceRecord& record : parse_reference_listing(listing)) {
    theirs.push_back(line(record.offset, record.name, record.number("Val=").value_or(0),
                          record.number("OO_Tag=").value_or(0)));
  }
  std::vector<std::string> ours;
  std::set<std::string> names;
  Reader reader = Capture::open(directory.path()).read({.packets = true});
  while (const std::optional<Batch> batch = reader.next()) {
    for (const Element& element : batch->elements) {
      ASSERT_EQ(element.kind(), ElementKind::kPacket);
      std::map<std::string, uint64_t> fields;
      for (const Field& field : batch->fields(element.packet().fields))
        fields[field.name] = field.value;
      names.insert(element.packet().name);
      ours.push_back(line(element.offset(), element.packet().name, fields["value"], fields["tag"]));
    }
  }
  for (size_t i = 0; i < ours.size(); ++i) ASSERT_EQ(ours[i], theirs.at(i));
  EXPECT_EQ(ours.size(), theirs.size());
  for (const char* name : {"NORM_DATA", "OOO_ADDR_PLC", "OOO_DATA", "VAL_NOT_TRACED", "STORE_FAIL",
                           "DATA_SUPPRESSED"}) {
    EXPECT_TRUE(names.contains(name)) << name;
  }
}

// What LLVM's mnemonic says. The size is left 0.
std::optional<Transfer> transfer_by_name(const std::string& text) {
  const auto is = [&](std::initializer_list<const char*> starts) {
    return std::ranges::any_of(starts, [&](const char* start) { return text.starts_with(start); });
  };
  if (is({"swp"})) return Transfer{Direction::kRead, 0, true};
  if (is({"ld", "pop", "rfe", "tbb", "tbh", "vld", "vpop", "fldm"}))
    return Transfer{Direction::kRead};
  if (is({"st", "push", "srs", "vst", "vpush", "fstm"})) return Transfer{Direction::kWrite};
  return std::nullopt;
}

// These took the place of coprocessor instructions, after the last core with an ETMv3.
bool is_armv8_vector_arithmetic(const std::string& mnemonic) {
  return std::ranges::any_of(
      std::array{"vcmla", "vcadd", "vfmal", "vfmsl", "vfmab", "vfmat", "dot", "mmla", "vsel",
                 "vmaxnm", "vminnm", "vrint", "vcvt", "vins", "vmovx"},
      [&](const char* part) { return mnemonic.find(part) != std::string::npos; });
}

// Of a single load or store. A condition adds two letters.
std::optional<unsigned> size_by_name(const std::string& mnemonic) {
  if (!mnemonic.starts_with("ldr") && !mnemonic.starts_with("str")) return std::nullopt;
  for (const char* byte : {"b", "sb", "exb"}) {
    if (mnemonic.substr(3).starts_with(byte)) return 1;
  }
  if (mnemonic == "ldrhi" || mnemonic == "ldrhs" || mnemonic == "strhi" || mnemonic == "strhs" ||
      mnemonic.ends_with("exhi") || mnemonic.ends_with("exhs")) {
    return 4;
  }
  for (const char* half : {"h", "sh", "exh"}) {
    if (mnemonic.substr(3).starts_with(half)) return 2;
  }
  return 4;
}

TEST(Transfer, AgreesWithLlvmOnRandomInstructions) {
  std::mt19937 random(1);
  CodeAt noise{0, std::vector<uint8_t>(160'000)};
  for (uint8_t& byte : noise.bytes) byte = static_cast<uint8_t>(random());
  const Capture capture = make_capture(make_protocol("etm3", {}), {}, {noise});
  size_t checked = 0;
  for (const Isa isa : {Isa::kA32, Isa::kT32}) {
    for (uint64_t address = 0; address < noise.bytes.size(); address += 4) {
      const std::string text = capture.code().disassemble(0, isa, address);
      const std::string mnemonic = text.substr(0, text.find_first_of(" \t"));
      const std::optional<Transfer> theirs = transfer_by_name(text);
      const std::optional<Transfer> ours = transfer_of(isa, capture.code().bytes(0, address));
      if (mnemonic.empty() || !std::islower(mnemonic[0])) continue;  // no instruction
      if (is_armv8_vector_arithmetic(mnemonic)) continue;
      ASSERT_EQ(ours && ours->memory, theirs.has_value()) << text;
      if (mnemonic.starts_with("mcr") || mnemonic.starts_with("mrc")) {
        ASSERT_EQ(ours.value().direction, text[1] == 'r' ? Direction::kRead : Direction::kWrite);
      }
      if (!theirs) continue;
      ASSERT_EQ(ours->direction, theirs->direction) << text;
      ASSERT_EQ(ours->swap, theirs->swap) << text;
      ASSERT_EQ(ours->size, size_by_name(mnemonic).value_or(ours->size)) << text;
      ++checked;
    }
  }
  EXPECT_GT(checked, 20'000U);
}

}  // namespace
}  // namespace unspool::test
