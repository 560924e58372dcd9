// pprof's format: a gzipped protobuf. The numbers are those of proto/profile.proto in its
// repository.
#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <new>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <tuple>
#include <vector>

#define ZLIB_CONST
#include <zlib.h>

#include "output/info.h"
#include "output/profile/rows.h"
#include "unspool/text.h"

namespace unspool {
namespace {

// Fields of Profile. Those of the smaller messages are named where they are written.
constexpr protozero::pbf_tag_type kSampleType = 1, kSample = 2, kMapping = 3, kLocation = 4,
                                  kFunction = 5, kStringTable = 6, kDefaultSampleType = 14;

class Gzip {
 public:
  explicit Gzip(Sink& sink) : sink_(sink) {
    constexpr int kWithGzipHeader = 16 + MAX_WBITS;
    if (deflateInit2(&stream_, Z_BEST_SPEED, Z_DEFLATED, kWithGzipHeader, 8, Z_DEFAULT_STRATEGY) !=
        Z_OK)
      throw std::bad_alloc();
  }
  Gzip(const Gzip&) = delete;
  Gzip& operator=(const Gzip&) = delete;
  ~Gzip() { deflateEnd(&stream_); }

  void write(std::string_view bytes, bool last) {
    constexpr uInt kRoom = 1 << 15;
    stream_.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream_.avail_in = static_cast<uInt>(bytes.size());
    do {
      char* room = sink_.reserve(kRoom);
      stream_.next_out = reinterpret_cast<Bytef*>(room);
      stream_.avail_out = kRoom;
      deflate(&stream_, last ? Z_FINISH : Z_NO_FLUSH);
      sink_.commit(room + (kRoom - stream_.avail_out));
    } while (stream_.avail_out == 0);
  }

 private:
  Sink& sink_;
  z_stream stream_{};
};

// Repeated fields may be mixed, so each string, function and location is written when first used.
class PprofWriter {
 public:
  PprofWriter(const CallProfile& profile, Sink& sink, CostKind kind)
      : profile_(profile),
        gzip_(sink),
        kinds_(kinds_of(profile, kind)),
        spans_(profile.images.size()) {}

  void write() {
    string_of("");
    put_sample_types();
    put_stacks();
    put_lines();
    put_mappings();
    gzip_.write(bytes_, true);
  }

 private:
  using Fields = std::initializer_list<uint64_t>;
  // Of an image: what takes an offset to its address, and the offsets that locations have.
  struct Span {
    uint64_t bias = 0;
    uint64_t first = UINT64_MAX;
    uint64_t last = 0;
  };

  // A message whose fields are numbers, from field 1 on.
  static void put_numbers(protozero::pbf_writer& message, Fields fields) {
    protozero::pbf_tag_type tag = 0;
    for (const uint64_t value : fields)
      if (++tag; value != 0) message.add_uint64(tag, value);
  }

  void put(protozero::pbf_tag_type tag, Fields fields) {
    protozero::pbf_writer message(top_, tag);
    put_numbers(message, fields);
  }

  uint64_t string_of(std::string_view text) {
    const auto [entry, is_new] = strings_.try_emplace(text, strings_.size());
    if (is_new) top_.add_string(kStringTable, printable(text));
    return entry->second;
  }

  uint64_t function_of(uint32_t index, uint32_t file) {
    const auto [entry, is_new] = functions_.try_emplace({index, file}, functions_.size() + 1);
    if (!is_new) return entry->second;
    const FunctionProfile& function = profile_.functions[index];
    // id, name, system_name, filename, start_line
    put(kFunction,
        {entry->second, string_of(function.name), string_of(function.symbol),
         string_of(profile_.files[file]), file == function.entry.file ? function.entry.line : 0});
    return entry->second;
  }

  // With no `offset` it is the function as a whole, at no line.
  uint64_t location_of(uint32_t index, uint64_t offset, SourceLine where) {
    const auto [entry, is_new] =
        locations_.try_emplace({index, offset, where.line}, locations_.size() + 1);
    if (!is_new) return entry->second;
    const FunctionProfile& function = profile_.functions[index];
    if (offset == 0) offset = function.offset;
    uint64_t address = function.address;
    if (function.image) {
      Span& span = spans_[*function.image];
      if (span.first == UINT64_MAX) span.bias = function.address - function.offset;
      span = {span.bias, std::min(span.first, offset), std::max(span.last, offset)};
      address = span.bias + offset;
    }
    const uint64_t id = function_of(index, where.line != 0 ? where.file : function.entry.file);
    protozero::pbf_writer location(top_, kLocation);
    // id, mapping_id, address; and a line, of function_id and line
    put_numbers(location, {entry->second, function.image ? *function.image + 1 : 0, address});
    protozero::pbf_writer line(location, 4);
    put_numbers(line, {id, where.line});
    return entry->second;
  }

  void put_sample_types() {
    const auto type_of = [&](CostKind kind) {
      return string_of(kind == CostKind::kTime ? "time" : unit_of(kind, false));
    };
    const char* time_unit = profile_.time_in_ticks ? "ticks" : "nanoseconds";
    for (const CostKind kind : kinds_)
      put(kSampleType, {type_of(kind), string_of(kind == CostKind::kTime ? time_unit : "count")});
    put(kSampleType, {string_of("calls"), string_of("count")});
    put(kSampleType, {string_of("line_instructions"), string_of("count")});
    top_.add_uint64(kDefaultSampleType, type_of(kinds_[0]));
  }

  // `stack` has the outermost location first.
  void put_sample(const std::vector<uint64_t>& stack, const Cost& cost, uint64_t calls,
                  uint64_t line_instructions) {
    values_.clear();
    for (const CostKind kind : kinds_) values_.push_back(cost[kind]);
    values_.insert(values_.end(), {calls, line_instructions});
    {
      protozero::pbf_writer sample(top_, kSample);
      sample.add_packed_uint64(1, stack.rbegin(), stack.rend());
      sample.add_packed_uint64(2, values_.begin(), values_.end());
    }
    if (bytes_.size() < 1 << 16) return;
    gzip_.write(bytes_, false);
    bytes_.clear();
  }

  void put_stacks() {
    std::vector<uint64_t> stack;
    for (const CallNode& node : profile_.nodes) {
      stack.resize(node.depth + 1);
      if (node.depth != 0)
        stack[node.depth - 1] =
            location_of(profile_.nodes[node.parent].function, node.site.offset, node.site.where);
      stack.back() = location_of(node.function, 0, {});
      if (node.self != Cost() || node.calls != 0) put_sample(stack, node.self, node.calls, 0);
    }
  }

  // Lines are counted over all stacks together, and so have samples, and a type, of their own.
  void put_lines() {
    for (uint32_t index = 0; index < profile_.functions.size(); ++index) {
      const FunctionProfile& function = profile_.functions[index];
      for (const LineCost& line : function.lines)
        put_sample({location_of(index, line.offset, line.where)}, {}, 0, line.instructions);
      if (const uint64_t rest = instructions_with_no_line(function))
        put_sample({location_of(index, 0, {})}, {}, 0, rest);
    }
  }

  void put_mappings() {
    constexpr uint64_t kInPage = 0xfff;
    for (size_t i = 0; i < spans_.size(); ++i) {
      const auto [bias, first, last] = spans_[i];
      if (first == UINT64_MAX) continue;
      const ImageInfo& info = profile_.images[i].info;
      const uint64_t offset = first - std::min(first & kInPage, (bias + first) & kInPage);
      // id, memory_start, memory_limit, file_offset, filename, build_id; and that it has functions,
      // file names and lines, so that pprof does not look for them again
      put(kMapping, {i + 1, bias + offset, ((bias + last) | kInPage) + 1, offset,
                     string_of(file_of(info)), string_of(info.build_id), 1, 1, 1});
    }
  }

  const CallProfile& profile_;
  Gzip gzip_;
  std::vector<CostKind> kinds_;
  std::vector<Span> spans_;
  std::string bytes_;
  protozero::pbf_writer top_{bytes_};
  std::vector<uint64_t> values_;
  absl::flat_hash_map<std::string_view, uint64_t> strings_;
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint64_t> functions_;
  absl::flat_hash_map<std::tuple<uint32_t, uint64_t, uint32_t>, uint64_t> locations_;
};

}  // namespace

void write_profile_pprof(const CallProfile& profile, Sink& sink, CostKind kind) {
  PprofWriter(profile, sink, kind).write();
}

}  // namespace unspool
