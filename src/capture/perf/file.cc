#include "capture/perf/file.h"

#include <fmt/core.h>
#include <zstd.h>

#include <memory>
#include <optional>

namespace unspool::perf {
namespace {

constexpr std::string_view kMagic = "PERFILE2";
constexpr std::string_view kSwappedMagic = "2ELIFREP";
constexpr uint64_t kPipeHeaderSize = 16;
constexpr uint64_t kLeastHeaderSize = 72;  // with no features
constexpr uint64_t kLeastAttributeSize = 64 + 16;
constexpr uint64_t kMaxIds = 1 << 24;
// Compressed data may grow to this many bytes, and to this many times the size of the file.
constexpr uint64_t kUnpackedAllowance = 256 << 20;
constexpr uint64_t kUnpackedRatio = 256;

struct RecordHeader {
  RecordType type;
  uint16_t misc;
  uint16_t short_size;

  [[nodiscard]] size_t size() const {
    return type >= RecordType::kSimpleperfFirst ? size_t{misc} << 16 | short_size : short_size;
  }
};

// Damage, after which no record can be found.
struct Stop {
  std::string cause;
};

// One zstd stream, which arrives in pieces.
class Unpacker {
 public:
  explicit Unpacker(uint64_t& allowance) : allowance_(allowance) {}

  // Appends to `out`, and calls `drain` after each step.
  template <typename Drain>
  void unpack(Bytes packed, std::vector<uint8_t>& out, const Drain& drain) {
    ZSTD_inBuffer input{packed.data(), packed.size(), 0};
    for (bool filled = true; filled || input.pos < input.size;) {
      ZSTD_outBuffer output{step_.data(), step_.size(), 0};
      if (ZSTD_isError(ZSTD_decompressStream(stream_.get(), &output, &input)) != 0)
        throw Stop{"compressed data is damaged"};
      if (output.pos > allowance_) throw Stop{"compressed data grows beyond all likelihood"};
      allowance_ -= output.pos;
      filled = output.pos == output.size;
      out.insert(out.end(), step_.data(), step_.data() + output.pos);
      drain();
    }
  }

 private:
  uint64_t& allowance_;
  std::unique_ptr<ZSTD_DStream, size_t (*)(ZSTD_DStream*)> stream_{ZSTD_createDStream(),
                                                                   ZSTD_freeDStream};
  std::vector<uint8_t> step_ = std::vector<uint8_t>(ZSTD_DStreamOutSize());
};

class RecordReader {
 public:
  RecordReader(const Buffer& file, const std::string& place, Header& header, const Visitor& visit,
               std::vector<Problem>& problems)
      : file_(file),
        place_(place),
        header_(header),
        visit_(visit),
        problems_(problems),
        allowance_(kUnpackedAllowance + kUnpackedRatio * file.size()) {}

  // Whether the records were whole.
  bool read(uint64_t offset, uint64_t size) {
    const Buffer records = file_.part(offset, size);
    uint64_t at = 0;
    try {
      while (at < records.size()) at += read_one(records, at);
      if (size != UINT64_MAX && records.size() < size) throw Stop{"the file ends early"};
      return true;
    } catch (const Stop& stop) {
      problems_.push_back({fmt::format("{}+{:#x}", place_, offset + at),
                           stop.cause + ", so only what comes before is used",
                           "copy the whole file, and end the recorder with Ctrl-C, not a kill"});
      return false;
    }
  }

 private:
  // Returns how far the next record is.
  uint64_t read_one(const Buffer& records, uint64_t at) {
    const Bytes rest = records.bytes().subspan(at);
    const std::optional<Record> whole = next(rest);
    if (!whole) throw Stop{"the file ends inside a record"};
    Record record = *whole;
    const uint64_t size = kRecordHeaderSize + record.body.size();
    Fields fields(record.body);

    switch (record.type) {
      case RecordType::kAuxtrace: {
        const uint64_t payload_size = fields.u64();
        record.payload = records.part(at + size, payload_size);
        record.cut = record.payload.size() < payload_size;
        if (unpacker_) unpack_payload(record);
        visit_(record);
        if (record.cut) throw Stop{"the file ends inside trace data"};
        return size + payload_size;
      }
      case RecordType::kTracingData:
        return size + fields.u32();
      case RecordType::kCompressed:
        unpack_records(record.body);
        return size;
      case RecordType::kCompressed2:
        unpack_records(fields.bytes(fields.u64()));
        return size;
      default:
        handle(record);
        return size;
    }
  }

  // Nothing if `bytes` end before the record does.
  static std::optional<Record> next(Bytes bytes) {
    if (bytes.size() < kRecordHeaderSize) return std::nullopt;
    const auto header = load<RecordHeader>(bytes.data());
    if (header.size() < kRecordHeaderSize || header.type == RecordType{})
      throw Stop{"this is not a record"};
    if (header.size() > bytes.size()) return std::nullopt;
    return Record{header.type, header.misc, bytes.first(header.size()).subspan(kRecordHeaderSize)};
  }

  void handle(const Record& record) {
    Fields fields(record.body);
    if (record.type == RecordType::kAttribute) {
      fields.u32();
      const size_t size = std::min<size_t>(fields.u32(), record.body.size());
      header_.add_attribute(record.body.first(size), record.body.subspan(size));
    } else if (record.type == RecordType::kFeature) {
      const uint64_t feature = fields.u64();
      header_.add_feature(feature, fields.bytes(fields.left()));
    } else if (record.type == RecordType::kBuildId) {
      header_.add_build_id(record.misc, record.body);
    } else {
      visit_(record);
    }
  }

  // A record may begin in one compressed record and end in the next.
  void unpack_records(Bytes packed) {
    if (!unpacker_) unpacker_.emplace(allowance_);
    unpacker_->unpack(packed, unpacked_, [&] {
      size_t done = 0;
      while (const std::optional<Record> record = next(Bytes(unpacked_).subspan(done))) {
        handle(*record);
        done += kRecordHeaderSize + record->body.size();
      }
      unpacked_.erase(unpacked_.begin(), unpacked_.begin() + static_cast<ptrdiff_t>(done));
    });
  }

  // simpleperf, when it compresses, packs each piece of trace by itself. perf never does.
  void unpack_payload(Record& record) {
    if (load_all(record.payload.part(0, 4).bytes()) != ZSTD_MAGICNUMBER) return;
    std::vector<uint8_t> trace;
    Unpacker(allowance_).unpack(record.payload.bytes(), trace, [] {});
    record.payload = Buffer(std::move(trace));
  }

  const Buffer& file_;
  const std::string& place_;
  Header& header_;
  const Visitor& visit_;
  std::vector<Problem>& problems_;
  uint64_t allowance_;
  std::optional<Unpacker> unpacker_;
  std::vector<uint8_t> unpacked_;
};

struct Section {
  explicit Section(Fields& fields) : offset(fields.u64()), size(fields.u64()) {}
  [[nodiscard]] Bytes in(const Buffer& file) const { return file.part(offset, size).bytes(); }

  uint64_t offset;
  uint64_t size;
};

[[noreturn]] void refuse_header(const std::string& place) {
  throw Error({place, "is a perf.data whose header is cut short or damaged", "copy it again"});
}

void read_attributes(const Buffer& file, const std::string& place, Bytes table, uint64_t entry_size,
                     Header& header) {
  if (entry_size < kLeastAttributeSize || table.size() < entry_size) refuse_header(place);
  uint64_t id_count = 0;
  for (Fields entries(table); entries.left() >= entry_size;) {
    const Bytes attribute = entries.bytes(entry_size - 16);
    const Bytes ids = Section(entries).in(file);
    if ((id_count += ids.size() / 8) > kMaxIds) refuse_header(place);
    header.add_attribute(attribute, ids);
  }
}

}  // namespace

bool has_magic(Bytes file) {
  return as_text(file).starts_with(kMagic) || as_text(file).starts_with(kSwappedMagic);
}

void read_records(const Buffer& records, const std::string& place, Header& header,
                  const Visitor& visit, std::vector<Problem>& problems) {
  RecordReader(records, place, header, visit, problems).read(0, UINT64_MAX);
}

void read_file(const Buffer& file, const std::string& place, Header& header, const Visitor& visit,
               std::vector<Problem>& problems) {
  Fields fields(file.bytes());
  if (as_text(fields.bytes(8)) != kMagic)
    throw Error(
        {place, "is a big-endian perf.data, which is not supported",
         "record on a little-endian machine, or give its trace as bare bytes with --protocol"});
  RecordReader reader(file, place, header, visit, problems);
  const uint64_t header_size = fields.u64();
  if (header_size == kPipeHeaderSize) {
    reader.read(kPipeHeaderSize, UINT64_MAX);
    return;
  }
  if (header_size < kLeastHeaderSize || header_size > file.size()) refuse_header(place);

  const uint64_t attribute_size = fields.u64();
  read_attributes(file, place, Section(fields).in(file), attribute_size, header);
  const Section data(fields);
  if (data.size == 0) {
    // The size, and the features, are the last things that a recorder writes.
    if (data.offset >= header_size && reader.read(data.offset, UINT64_MAX)) {
      problems.push_back({place, "was not finished by its recorder, so it has no build IDs",
                          "end the recorder with Ctrl-C, not a kill"});
    }
    return;
  }

  fields.bytes(16);  // event types, long unused
  const Bytes present = fields.bytes(std::min<uint64_t>(header_size - kLeastHeaderSize, 32));
  Fields sections(file.part(data.offset).part(data.size).bytes());
  for (unsigned feature = 0; feature < 8 * present.size() && sections.left() >= 16; ++feature) {
    if (!bit(present[feature / 8], feature % 8)) continue;
    const Section section(sections);
    header.add_feature(feature, section.in(file));
    if (feature == Header::kSimpleperfInitialMaps)
      RecordReader(file, place, header, visit, problems).read(section.offset, section.size);
  }
  reader.read(data.offset, data.size);
}

}  // namespace unspool::perf
