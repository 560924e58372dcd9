#include "support/decoding.h"

#include <fmt/format.h>

#include <algorithm>

#include "capture/capture_data.h"
#include "flow/outcomes.h"
#include "flow/tally.h"
#include "support/ways.h"

namespace unspool::test {
namespace {

std::string word(bool present, std::string_view text) {
  return present ? " " + std::string(text) : "";
}

std::string hex(bool present, std::string_view label, uint64_t value) {
  return present ? fmt::format(" {}={:x}", label, value) : "";
}

std::string decimal(bool present, std::string_view label, uint64_t value) {
  return present ? fmt::format(" {}={}", label, value) : "";
}

std::string describe(std::span<const Field> fields) {
  std::string text;
  for (const Field& field : fields) {
    if (field.format == FieldFormat::kOutcomes) {
      text += fmt::format(" {}=", field.name);
      for (auto left = Outcomes::from_word(field.value); !left.empty(); left.drop(1)) {
        text += left.front() ? 'E' : 'N';
      }
    } else if (field.format == FieldFormat::kLabel && field.label != nullptr) {
      text += fmt::format(" {}={}", field.name, field.label);
    } else {
      text += (field.format == FieldFormat::kHex ? hex : decimal)(true, field.name, field.value);
    }
  }
  return text;
}

std::string details(const Batch& batch, const Element& element) {
  switch (element.kind()) {
    case ElementKind::kRange: {
      const Range& v = element.range();
      return fmt::format(" {:x}-{:x} {} {} {}", v.start, v.end, v.count, name(v.isa),
                         name(v.last)) +
             word(v.conditional, "conditional") + word(v.branched(), "taken") +
             word(!v.taken, "not_taken") + word(v.no_path, "no_path") + word(v.sample, "sample");
    }
    case ElementKind::kContext: {
      const Context& v = element.context();
      return decimal(v.has_exception_level, "el", v.exception_level) +
             word(v.security != Security::kUnknown, name(v.security)) +
             decimal(v.width != 0, "width", v.width) + hex(v.has_context_id, "id", v.context_id) +
             hex(v.has_vmid, "vmid", v.vmid) + decimal(v.space != 0, "space", v.space) +
             decimal(v.thread != 0, "thread", v.thread);
    }
    case ElementKind::kException: {
      const Exception& v = element.exception();
      return hex(v.has_number, "number", v.number) +
             hex(v.has_return_address, "return", v.return_address) +
             word(v.tail_chained, "tail_chained") + word(v.data_marker, "data_marker") +
             word(v.at_branch_target, "at_branch_target");
    }
    case ElementKind::kExceptionReturn:
      return hex(element.exception_return().has_number, "number",
                 element.exception_return().number);
    case ElementKind::kTime: {
      const Time& v = element.time();
      return word(true, name(v.kind)) +
             hex(v.kind == TimeKind::kTimestamp || v.value != 0, "value", v.value) +
             decimal(v.has_cycles, "cycles", v.cycles) +
             word(v.frequency_changed, "frequency_changed") + word(v.estimated, "estimated") +
             word(v.attached, "attached");
    }
    case ElementKind::kBoundary: {
      const Boundary& v = element.boundary();
      return word(true, name(v.kind)) + word(true, name(v.reason)) +
             hex(v.has_address, "address", v.address);
    }
    case ElementKind::kTransaction:
      return word(true, name(element.transaction().kind));
    case ElementKind::kData: {
      const Data& v = element.data();
      return word(true, name(v.direction)) + hex(v.has_address, "address", v.address) +
             hex(v.has_value, "value", v.value) + decimal(v.size != 0, "size", v.size) +
             decimal(v.has_instruction, "instruction", v.instruction) + word(v.failed, "failed");
    }
    case ElementKind::kMessage: {
      const Message& v = element.message();
      return decimal(v.has_master, "master", v.master) + decimal(true, "channel", v.channel) +
             decimal(v.bits != 0, "bits", v.bits) + hex(v.bits != 0, "payload", v.payload) +
             word(v.marked, "marked") + word(v.text.size != 0, batch.text(v.text));
    }
    case ElementKind::kEvent: {
      const Event& v = element.event();
      return word(true, v.name) + describe(batch.fields(v.fields)) +
             word(v.text.size != 0, batch.text(v.text));
    }
    case ElementKind::kCustom:
      return fmt::format(" {} {:02x}", element.custom().type,
                         fmt::join(batch.bytes(element.custom().payload), ""));
    case ElementKind::kFault: {
      const Fault& v = element.fault();
      return word(true, name(v.cause)) + hex(v.has_address, "address", v.address);
    }
    case ElementKind::kPacket:
      return word(true, element.packet().name) + describe(batch.fields(element.packet().fields));
  }
  return {};
}

// Calls `visit` with each element, its batch and the space it is in.
template <typename Visit>
Account for_each_element(const Capture& capture, const ReadOptions& options, Visit visit) {
  std::vector<SpaceId> spaces;
  for (const SourceInfo& source : capture.sources()) spaces.push_back(source.space);
  Reader reader = capture.read(options);
  while (const std::optional<Batch> batch = reader.next()) {
    for (const Element& element : batch->elements) {
      if (element.kind() == ElementKind::kContext) spaces[batch->source] = element.context().space;
      visit(*batch, element, spaces[batch->source]);
    }
  }
  return reader.account();
}

// An element in a form that outlives its batch. Ranges, being most of them, are not put into words.
struct Record {
  uint32_t source;
  uint64_t offset;
  Range range;
  std::string text;

  bool operator==(const Record&) const = default;
  [[nodiscard]] std::string words() const {
    return fmt::format("source {} offset {:#x} {}", source, offset,
                       text.empty() ? test::describe({}, Element(0, range)) : text);
  }
};

struct Result {
  std::vector<Record> records;
  Tally tally{true};
  Account account;
};

Result record(const Capture& capture, const ReadOptions& options, bool tally) {
  Result result;
  std::vector<std::optional<Spot>> open_branches(capture.sources().size());
  result.account = for_each_element(
      capture, options, [&](const Batch& batch, const Element& element, SpaceId space) {
        const bool is_range = element.kind() == ElementKind::kRange;
        result.records.push_back({batch.source, element.offset(),
                                  is_range ? element.range() : Range{},
                                  is_range ? "" : test::describe(batch, element)});
        std::optional<Spot>& open_branch = open_branches[batch.source];
        if (is_range && tally) result.tally.add_next(space, element.range(), open_branch, 1);
        if (element.kind() == ElementKind::kException || element.kind() == ElementKind::kBoundary ||
            element.kind() == ElementKind::kFault) {
          open_branch.reset();
        }
      });
  return result;
}

std::string difference(const Account& expected, const Account& actual) {
  if (expected.faults == actual.faults && expected.lost_bytes == actual.lost_bytes) return {};
  return fmt::format("{} faults cost {} bytes, not {} and {}", actual.faults, actual.lost_bytes,
                     expected.faults, expected.lost_bytes);
}

std::string difference(const Result& expected, const Result& actual) {
  const auto [want, got] = std::ranges::mismatch(expected.records, actual.records);
  const bool want_more = want != expected.records.end();
  const bool got_more = got != actual.records.end();
  if (!want_more && !got_more) return difference(expected.account, actual.account);
  std::string text =
      fmt::format("element {} is [{}], not [{}], after", got - actual.records.begin(),
                  got_more ? got->words() : "the end", want_more ? want->words() : "the end");
  for (auto before = got - std::min<ptrdiff_t>(got - actual.records.begin(), 8); before != got;
       ++before)
    text += "\n  " + before->words();
  return text;
}

std::string difference_in_ways(const Capture& capture, const ReadOptions& options,
                               std::optional<size_t> only) {
  struct Way {
    const char* name;
    unsigned threads;
    Tuning tuning;
  };
  const Way ways[] = {
      {"with remembered runs", 1, {}},
      {"a byte at a time", 1, {.chunk_bytes = capture.trace_bytes() < 20'000 ? 1U : 61U}},
      {"in odd pieces with a small cache", 1, {.chunk_bytes = 333, .cache_bytes = 96 << 10}},
      {"split at every sync point", 1, {.segment_bytes = 1, .settle_bytes = 1}},
      {"split on three threads", 3, {.segment_bytes = 1, .settle_bytes = 48}},
  };

  ReadOptions tuned = options;
  tuned.threads = 1;
  tuned.tuning = {.careful = true};
  Result expected = record(capture, tuned, true);
  const Counts counts = std::move(expected.tally).counts(CodeMap::of(capture.code()));
  for (const Way& way : ways) {
    if (only && &way != &ways[*only % std::size(ways)]) continue;
    tuned.threads = way.threads;
    tuned.tuning = way.tuning;
    std::string found = difference(expected, record(capture, tuned, false));
    if (found.empty() && !options.packets) {
      tuned.targets = &way != ways;  // once without
      const Counts counted = capture.count(tuned);
      found = difference(expected.account, counted.account);
      if (counted.ranges != counts.ranges) found = "the counts differ from the listing";
      if (tuned.targets && counted.targets != counts.targets)
        found = "the targets differ from the listing";
    }
    if (!found.empty()) return fmt::format("{}: {}", way.name, found);
  }
  return {};
}

}  // namespace

Capture make_capture(std::shared_ptr<const Protocol> protocol, std::vector<uint8_t> trace,
                     const std::vector<CodeAt>& code) {
  auto data = std::make_shared<CaptureData>();
  data->kind = "test trace";
  for (const CodeAt& piece : code) {
    const uint32_t image = data->code.add_image({"code", "code"}, Buffer(piece.bytes));
    data->code.map(0, {piece.address, piece.address + piece.bytes.size(), 0, image});
  }
  const uint64_t size = trace.size();
  data->sources.push_back({.info = {.name = "test", .buffer = "test", .file = "test"},
                           .recordings = {{std::make_shared<PlainStream>(Buffer(std::move(trace))),
                                           std::move(protocol)}},
                           .buffer_bytes = size});
  return Capture(data);
}

std::string describe(const Batch& batch, const Element& element) {
  return std::string(name(element.kind())) + details(batch, element);
}

std::vector<std::string> described(const Capture& capture, const ReadOptions& options) {
  std::vector<std::string> result;
  for_each_element(capture, options, [&](const Batch& batch, const Element& element, SpaceId) {
    result.push_back(describe(batch, element));
  });
  return result;
}

std::vector<Element> elements(const Capture& capture, const ReadOptions& options) {
  std::vector<Element> result;
  for_each_element(capture, options, [&](const Batch&, const Element& element, SpaceId) {
    result.push_back(element);
  });
  return result;
}

std::vector<uint64_t> addresses(const Capture& capture, const ReadOptions& options) {
  std::vector<uint64_t> result;
  for_each_element(capture, options, [&](const Batch&, const Element& element, SpaceId space) {
    if (element.kind() != ElementKind::kRange) return;
    const std::vector<uint64_t> each = capture.code().addresses(space, element.range());
    result.insert(result.end(), each.begin(), each.end());
  });
  return result;
}

std::string difference_between_ways(const Capture& capture, const ReadOptions& options) {
  return difference_in_ways(capture, options, std::nullopt);
}

std::string difference_in_one_way(const Capture& capture, const ReadOptions& options,
                                  size_t choice) {
  return difference_in_ways(capture, options, choice);
}

}  // namespace unspool::test
