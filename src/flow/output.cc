#include "flow/output.h"

#include <algorithm>
#include <new>

#include "flow/passage.h"

namespace unspool {
namespace {

constexpr std::align_val_t kCacheLine{64};

template <typename T>
Slice append(std::vector<T>& store, std::span<const T> items) {
  const Slice slice{static_cast<uint32_t>(store.size()), static_cast<uint32_t>(items.size())};
  store.insert(store.end(), items.begin(), items.end());
  return slice;
}

}  // namespace

Output::Output() : passages_(std::make_unique<Passages>()) {}
Output::Output(Output&&) noexcept = default;
Output& Output::operator=(Output&&) noexcept = default;
Output::~Output() = default;

void Output::Free::operator()(Element* elements) const { operator delete(elements, kCacheLine); }

Slice Output::store(std::span<const Field> fields) { return append(fields_, fields); }

Slice Output::store(Bytes bytes) { return append(bytes_, bytes); }

void Output::fault(uint64_t offset, const Fault& fault) {
  resumed(offset);
  *extend(1) = Element(offset, fault);
  open_gap = Gap{fault, offset};
  open_branch.reset();
}

void Output::close_gap(uint64_t offset) {
  gaps_.push_back({open_gap->fault, open_gap->begin, std::max(offset, open_gap->begin)});
  open_gap.reset();
}

Batch Output::batch(uint32_t source) const {
  return {source, {elements_.get(), size()}, fields_, bytes_};
}

bool Output::empty() const { return size() == 0 && passages_->empty(); }

uint64_t Output::instructions() const {
  uint64_t sum = passages_->instructions();
  for (const Element& element : batch(0).elements) {
    if (element.kind() == ElementKind::kRange) sum += element.range().count;
  }
  return sum;
}

size_t Output::footprint() const { return size() + passages_->bytes() / sizeof(Element); }

void Output::clear() {
  passages_->clear();
  end_ = elements_.get();
  fields_.clear();
  bytes_.clear();
  gaps_.clear();
}

void Output::grow(size_t count) {
  const size_t used = size();
  const size_t capacity = std::max<size_t>(2 * (used + count), 1024);
  auto* larger =
      static_cast<Element*>(operator new((capacity + kSlack) * sizeof(Element), kCacheLine));
  std::uninitialized_copy_n(elements_.get(), used, larger);
  elements_.reset(larger);
  end_ = larger + used;
  limit_ = larger + capacity;
}

}  // namespace unspool
