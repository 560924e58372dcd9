// The format of Valgrind's Callgrind, for callgrind_annotate and KCachegrind.
#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <string>
#include <vector>

#include "output/info.h"
#include "output/profile/rows.h"
#include "output/put.h"
#include "unspool/text.h"

namespace unspool {
namespace {

// A name is written once, with a number that stands for it from then on.
class NameTable {
 public:
  void put(Sink& sink, std::string_view key, std::string_view name) {
    if (name.empty()) name = "???";
    const auto [entry, is_new] = numbers_.try_emplace(name, numbers_.size() + 1);
    sink << key << "=(" << Decimal{entry->second} << ")";
    if (is_new) sink << " " << printable(name);
    sink << "\n";
  }

 private:
  absl::flat_hash_map<std::string_view, uint64_t> numbers_;
};

class CallgrindWriter {
 public:
  CallgrindWriter(const CallProfile& profile, Sink& sink, CostKind kind)
      : profile_(profile), out_(sink), kinds_(kinds_of(profile, kind)) {}

  void write() {
    out_ << "# callgrind format\nversion: 1\ncreator: unspool\npositions: line\n";
    std::string events;
    for (const CostKind kind : kinds_)
      events += kind == CostKind::kInstructions ? " Ir"
                : kind == CostKind::kCycles     ? " Cycles"
                : profile_.time_in_ticks        ? " Ticks"
                                                : " Nanoseconds";
    out_ << "events:" << events << "\nsummary:";
    put(profile_.total);

    auto edge = profile_.edges.begin();
    for (uint32_t index = 0; index < profile_.functions.size(); ++index) {
      const FunctionProfile& function = profile_.functions[index];
      put_own_costs(function);
      for (; edge != profile_.edges.end() && edge->caller == index; ++edge) put_call(*edge);
    }
    out_ << "\ntotals:";
    put(profile_.total);
  }

 private:
  void put(const Cost& cost) {
    for (const CostKind kind : kinds_) out_ << " " << Decimal{cost[kind]};
    out_ << "\n";
  }

  void put(uint32_t line, const Cost& cost) {
    out_ << Decimal{line};
    put(cost);
  }

  // What has no line stays in the function's own file.
  void move_to(SourceLine where) {
    const uint32_t file = where.line != 0 ? where.file : home_;
    if (file != file_) files_.put(out_, file == home_ ? "fe" : "fi", profile_.files[file]);
    file_ = file;
  }

  [[nodiscard]] std::string_view object_of(const FunctionProfile& function) const {
    if (!function.image) return {};
    return file_of(profile_.images[*function.image].info);
  }

  void put_own_costs(const FunctionProfile& function) {
    file_ = home_ = function.entry.file;
    out_ << "\n";
    objects_.put(out_, "ob", object_of(function));
    files_.put(out_, "fl", profile_.files[home_]);
    functions_.put(out_, "fn", function.name);
    // Time is known by the function, and not by the line.
    const Cost rest{instructions_with_no_line(function), function.self.time, function.self.cycles};
    if (rest != Cost() || function.lines.empty()) put(0, rest);
    for (const LineCost& line : function.lines) {
      move_to(line.where);
      put(line.where.line, {line.instructions});
    }
  }

  void put_call(const CallEdge& edge) {
    const FunctionProfile& callee = profile_.functions[edge.callee];
    move_to(edge.site.where);
    objects_.put(out_, "cob", object_of(callee));
    // callgrind_annotate shortens other paths but not this one, and so would see two functions.
    if (callee.entry.file != file_) files_.put(out_, "cfi", profile_.files[callee.entry.file]);
    functions_.put(out_, "cfn", callee.name);
    // With no calls, readers take the cost for the caller's own. One was made, though not seen.
    out_ << "calls=" << Decimal{std::max<uint64_t>(edge.calls, 1)} << " "
         << Decimal{callee.entry.line} << "\n";
    put(edge.site.where.line, edge.inclusive);
  }

  const CallProfile& profile_;
  Sink& out_;
  std::vector<CostKind> kinds_;
  NameTable objects_;
  NameTable files_;
  NameTable functions_;
  uint32_t home_ = 0;  // the file of the function that is being written
  uint32_t file_ = 0;
};

}  // namespace

void write_profile_callgrind(const CallProfile& profile, Sink& sink, CostKind kind) {
  CallgrindWriter(profile, sink, kind).write();
}

}  // namespace unspool
