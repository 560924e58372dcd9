#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "analysis/places.h"

namespace unspool {

using FunctionId = uint32_t;

enum class FunctionKind : uint8_t {
  kSymbol,
  kUnnamed,    // code with no symbol, known by the address it was entered at
  kInlined,    // known from debug information alone
  kException,  // not code: it stands for an exception, an interrupt or a system call
};

// What a function is known, by its name, to do to the stack.
enum class Role : uint8_t {
  kNone,
  kSetJump,       // returns again later, from deeper down
  kSwitch,        // goes on on another stack
  kThrow,         // goes on at a landing pad
  kResumeThrow,   // likewise, and never in its caller
  kRestorer,      // asks the kernel to go on with what a signal interrupted
  kStart,         // begins a process
  kVectorTarget,  // is entered by an exception alone
};

// The same wherever its image was loaded.
struct Function {
  FunctionKind kind;
  std::string name;    // demangled; from the input, so not yet printable
  std::string symbol;  // as the image spells it
  std::optional<uint32_t> image;
  SpaceId space = 0;  // these two: where it was first seen
  uint64_t address = 0;
  bool stub = false;  // a PLT entry, veneer or thunk, which only passes a call on
  Role role = Role::kNone;
  FunctionId family = 0;  // shared with the parts that the compiler moved out of it
};

// The function that the compiler moved a part out of; any other symbol unchanged.
[[nodiscard]] std::string_view without_cold(std::string_view symbol);

// What is at an address.
struct Site {
  static constexpr FunctionId kNoSymbol = UINT32_MAX;

  uint64_t start = 0;  // the symbol's extent; empty if there is none
  uint64_t end = 0;
  FunctionId function = kNoSymbol;
  FunctionId begins = kNoSymbol;  // what starts here: the symbol, or unnamed code that was called
  bool cold = false;              // a part that the compiler moved out of some other function
  bool stub = false;
  Role role = Role::kNone;

  [[nodiscard]] bool named() const { return function != kNoSymbol; }
  [[nodiscard]] bool is_entry() const { return begins != kNoSymbol; }
};

// Instructions of one range that share a symbol and a chain of inlined functions.
struct Piece {
  uint64_t address;
  uint32_t count;
  std::vector<FunctionId> inlined;  // the outermost first
};

// Gives functions small numbers, and remembers what is at each address that is asked about.
class Functions {
 public:
  // Past this many functions, those that have no symbol share one name.
  static constexpr size_t kMaxUnnamed = 1 << 18;

  explicit Functions(const Code& code) : code_(code), places_(code), recent_(kRecent) {}

  [[nodiscard]] const Function& operator[](FunctionId id) const { return functions_[id]; }
  [[nodiscard]] size_t size() const { return functions_.size(); }

  [[nodiscard]] Site site(SpaceId space, uint64_t address) { return recent_site(space, address); }
  // Valid until this object is next used.
  [[nodiscard]] const Site& recent_site(SpaceId space, uint64_t address) {
    Recent& recent = recent_slot(address);
    if (recent.address != address || recent.space != space) [[unlikely]] {
      recent = {address, space, find_site(space, address)};
    }
    return recent.site;
  }
  // The symbol at `address`, or else an unnamed function that is known by it.
  [[nodiscard]] FunctionId entered_at(SpaceId space, uint64_t address);
  [[nodiscard]] FunctionId exception(const std::string& name);
  [[nodiscard]] FunctionId exception(const Exception& taken);
  // The target of a call that the trace does not give.
  [[nodiscard]] FunctionId untraced();
  // Valid until the next call.
  [[nodiscard]] std::span<const Piece> pieces(SpaceId space, const Range& range, bool inlined);
  // Whether both spaces have the same byte of the same image at `address`.
  [[nodiscard]] bool same_code(SpaceId one, SpaceId other, uint64_t address) const;

  // Where there are no symbols, calls show where functions begin, and which code is whose.
  // These two may give Site::kNoSymbol.
  [[nodiscard]] FunctionId last_called_before(SpaceId space, uint64_t address) const;
  // The function that makes the call which returns to `address`, unless that is `running`.
  [[nodiscard]] FunctionId other_caller(SpaceId space, uint64_t address, FunctionId running) const;
  // `function` made that call. Without `seen_to_begin`, nothing is known of where its code lies.
  void learn_caller(SpaceId space, uint64_t address, FunctionId function, bool seen_to_begin);
  // As entered_at(), and remembers that a function begins there.
  FunctionId learn_entry(SpaceId space, uint64_t address);

 private:
  static constexpr unsigned kRecentBits = 13;
  static constexpr size_t kRecent = size_t{1} << kRecentBits;

  struct alignas(64) Recent {
    uint64_t address = 0;
    SpaceId space = UINT32_MAX;
    Site site;
  };
  struct Caller {
    FunctionId function;
    bool seen_to_begin;
  };
  // An image and an offset in it, or no image and an address.
  using Place = std::pair<std::optional<uint32_t>, uint64_t>;
  template <typename Value>
  using ByAddress = absl::flat_hash_map<std::pair<SpaceId, uint64_t>, Value>;

  Recent& recent_slot(uint64_t address) {
    return recent_[address * 0x9e3779b97f4a7c15 >> (64 - kRecentBits)];
  }
  [[nodiscard]] Place place(SpaceId space, uint64_t address) const;
  Site find_site(SpaceId space, uint64_t address);
  FunctionId intern(Function function);
  std::vector<FunctionId> inlined_at(SpaceId space, uint64_t address);

  const Code& code_;
  Places places_;
  std::deque<Function> functions_;
  absl::flat_hash_map<std::tuple<FunctionKind, Place, std::string>, FunctionId> ids_;
  absl::flat_hash_map<std::pair<std::optional<uint32_t>, std::string>, FunctionId> families_;
  std::map<Place, FunctionId> entries_;

  // Caches, each emptied when it grows too large.
  std::vector<Recent> recent_;
  ByAddress<Site> sites_;
  ByAddress<FunctionId> unnamed_;
  ByAddress<Caller> callers_;
  absl::flat_hash_map<std::pair<const void*, int64_t>, FunctionId> exceptions_;
  absl::flat_hash_map<std::tuple<SpaceId, uint64_t, uint64_t, bool>, std::vector<Piece>> pieces_;
};

}  // namespace unspool
