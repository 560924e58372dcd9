#include "output/account.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "output/put.h"
#include "output/style.h"
#include "unspool/summary.h"
#include "unspool/text.h"

namespace unspool {
namespace {

constexpr size_t kLossesShown = 5;

std::string addresses(const Loss& loss) {
  return loss.lowest_address == loss.highest_address
             ? fmt::format("{:#x}", loss.lowest_address)
             : fmt::format("{:#x} to {:#x}", loss.lowest_address, loss.highest_address);
}

std::string cost(uint64_t faults, uint64_t bytes) {
  return counted(faults, "fault") + (bytes == 0 ? "" : ", " + byte_size(bytes));
}

}  // namespace

Advice advise(const Loss& loss, const Places& places) {
  const Fault& fault = loss.first;
  const ImageInfo* image = loss.image ? &places.image(*loss.image) : nullptr;
  if (fault.cause == FaultCause::kNoCode && image != nullptr &&
      image->status != ImageStatus::kFound) {
    const bool missing = image->status == ImageStatus::kMissing;
    return {fmt::format("{} {}, and is needed for {}", image->name,
                        missing ? "is missing" : "is not the build that ran", addresses(loss)),
            "put the file that ran in its place or under --symfs, or give it with --elf or --raw"};
  }
  std::string cause(explain(fault));
  if (fault.has_address)
    cause += fmt::format(" ({}{})", image != nullptr ? image->name + ", " : "", addresses(loss));
  return {cause, remedy(fault.cause)};
}

std::string headline(const Capture& capture, const Account& account) {
  const std::string start = "The trace has gaps: " + counted(account.faults, "fault");
  if (account.lost_bytes == 0) return start + ".";
  const std::string share = percentage(account.lost_bytes, account.scanned_bytes);
  // Where sources share a buffer, a gap spans the others' bytes too, and an idle source has none.
  return account.scanned_bytes > capture.trace_bytes()
             ? fmt::format("{}, which span {} of the buffer for the average source.", start, share)
             : fmt::format("{}, and {} of it was not decoded.", start, share);
}

std::string cost_and_place(const Capture& capture, const Loss& loss) {
  const SourceInfo& source = capture.sources()[loss.source];
  const std::string which = "(" + source.name + ")";
  const bool is_ambiguous = capture.sources().size() > 1 && !source.file.ends_with(which);
  return fmt::format("{}, {} {}+{:#x}{}", cost(loss.faults, loss.bytes),
                     loss.faults == 1 ? "at" : "first at", source.file, loss.offset,
                     is_ambiguous ? " " + which : "");
}

void write_account(const Capture& capture, const Account& account, Sink& sink, bool colour) {
  if (account.faults == 0) return;
  const Palette palette = Palette::of(colour);
  const Places places(capture.code());
  sink << palette.bold << headline(capture, account) << palette.plain << "\n";

  const std::span<const Loss> losses = account.losses;
  const size_t shown = std::min(losses.size(), kLossesShown);
  std::set<std::string_view> remedies_given;
  for (const Loss& loss : losses.first(shown)) {
    const Advice advice = advise(loss, places);
    sink << "  " << palette.red << printable(advice.cause) << palette.plain << "\n    "
         << printable(cost_and_place(capture, loss)) << "\n";
    if (remedies_given.insert(advice.remedy).second)
      sink << "    remedy: " << advice.remedy << "\n";
  }
  if (shown == losses.size()) return;
  Loss rest;
  for (const Loss& loss : losses.subspan(shown)) {
    rest.faults += loss.faults;
    rest.bytes += loss.bytes;
  }
  sink << "  and " << counted(losses.size() - shown, "lesser cause") << ": "
       << cost(rest.faults, rest.bytes) << "\n";
}

}  // namespace unspool
