#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/bytes.h"
#include "unspool/element.h"

namespace unspool {

// From a fault to where decoding resumed.
struct Gap {
  Fault fault;
  uint64_t begin = 0;
  uint64_t end = 0;

  bool operator==(const Gap&) const = default;
};

// An address in one address space.
struct Spot {
  SpaceId space;
  uint64_t address;

  bool operator==(const Spot&) const = default;
};

class Passages;

// Collects what a decoder says. Ranges go through the Walker, which may count them instead.
class Output {
 public:
  // Elements that may be written past the reserved ones, so that short copies need no loop.
  static constexpr size_t kSlack = 4;

  Output();
  Output(Output&&) noexcept;
  Output& operator=(Output&&) noexcept;
  ~Output();

  template <typename Payload>
  void add(uint64_t offset, const Payload& payload) {
    static_assert(!std::is_same_v<Payload, Fault>, "use fault(), which also opens a gap");
    std::construct_at(extend(1), offset, payload);
    if constexpr (std::is_same_v<Payload, Exception> || std::is_same_v<Payload, Boundary>)
      open_branch.reset();
  }
  void event(uint64_t offset, const char* name, std::initializer_list<Field> fields = {},
             std::string_view text = {}) {
    add(offset, Event{name, store(std::span(fields)), store(as_bytes(text))});
  }
  void packet(uint64_t offset, const char* name, Bytes bytes, std::span<const Field> fields = {}) {
    add(offset, Packet{name, store(fields), store(bytes)});
  }
  Slice store(std::span<const Field> fields);
  Slice store(Bytes bytes);

  // Trace counts as lost from here until resumed(), the next fault or the end of the data.
  void fault(uint64_t offset, const Fault& fault);
  void resumed(uint64_t offset) {
    if (open_gap) close_gap(offset);
  }

  // Room for `count` more elements, which the caller fills.
  Element* extend(size_t count) {
    if (static_cast<size_t>(limit_ - end_) <= count) [[unlikely]]
      grow(count);
    Element* first = end_;
    end_ += count;
    return first;
  }

  // The same for a hot loop, which writes at most `count` and tells commit() where it got to.
  [[nodiscard]] Element* reserve(size_t count) { return end_ = extend(count); }
  void commit(Element* end) { end_ = end; }

  [[nodiscard]] size_t size() const { return static_cast<size_t>(end_ - elements_.get()); }
  [[nodiscard]] Batch batch(uint32_t source) const;
  // These three take in the passages, as size() and batch() do not.
  [[nodiscard]] bool empty() const;
  [[nodiscard]] uint64_t instructions() const;
  // In elements' worth of memory.
  [[nodiscard]] size_t footprint() const;
  [[nodiscard]] Passages& passages() { return *passages_; }
  [[nodiscard]] const Passages& passages() const { return *passages_; }
  [[nodiscard]] std::span<const Gap> gaps() const { return gaps_; }
  void clear();

  // These two outlast a chunk, so whoever feeds the decoder carries them over.
  std::optional<Gap> open_gap;
  std::optional<Spot> open_branch;  // when counting targets: one whose target has yet to run
  // Ranges may be kept as passages, so it has to be read with an Unfolder.
  bool defers = false;

 private:
  struct Free {
    void operator()(Element* elements) const;
  };

  void grow(size_t count);
  void close_gap(uint64_t offset);

  // Not a vector, which would initialise what is about to be overwritten.
  std::unique_ptr<Element, Free> elements_;
  Element* end_ = nullptr;
  Element* limit_ = nullptr;
  std::vector<Field> fields_;
  std::vector<uint8_t> bytes_;
  std::vector<Gap> gaps_;
  std::unique_ptr<Passages> passages_;
};

}  // namespace unspool
