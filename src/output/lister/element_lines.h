// Our elements as OpenCSD's OCSD_GEN_TRC_ELEM_* lines.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "output/lister/lines.h"
#include "output/lister/session.h"

namespace unspool::lister {

// For one source.
class ElementLines {
 public:
  ElementLines(const Stream& stream, Lines& lines) : stream_(stream), lines_(lines) {}
  virtual ~ElementLines() = default;

  // OpenCSD's first line, if the source has any bytes; it says whether an earlier buffer was read.
  void start(bool again);
  virtual void write(const Batch& batch) = 0;
  virtual void finish();

 protected:
  Sink& line(const Element& element, std::string_view ending = {}) {
    last_offset_ = element.offset();
    return lines_.element(last_offset_, stream_.id, ending);
  }
  void no_sync(const Element& element, std::string_view reason);
  // Says what went wrong and, with `marks_gap`, adds the NO_SYNC that OpenCSD would.
  void error(const Element& element, bool marks_gap = true);

  const Stream& stream_;
  Lines& lines_;
  uint64_t last_offset_ = 0;

 private:
  bool started_ = false;
};

std::unique_ptr<ElementLines> instruction_lines(const Session& session, size_t source,
                                                Lines& lines);
std::unique_ptr<ElementLines> stm_lines(const Stream& stream, Lines& lines);
std::unique_ptr<ElementLines> itm_lines(const Session& session, size_t source, Lines& lines);

std::optional<uint64_t> field_value(const Batch& batch, const Event& event, std::string_view name);

}  // namespace unspool::lister
