#include "analysis/doctor/bare.h"

#include <algorithm>
#include <set>

#include "analysis/doctor/search.h"
#include "capture/raw/setup.h"
#include "capture/stored.h"
#include "protocol/coresight/frame_cutter.h"

namespace unspool::doctor {
namespace {

using coresight::Framing;
using coresight::Layout;

// With fewer, only the code or a protocol's own marks can tell.
constexpr uint64_t kEnoughBytes = 256;

struct Candidate {
  Stream stream;
  std::vector<Contender> contenders;
};

// The buffer, taken apart in one way.
struct Split {
  Layout layout;
  std::vector<Candidate> candidates;
  int64_t merit = 0;
  bool lossy = false;
  bool conclusive = false;  // no other way could do better
};

// Sources that one guess decodes.
struct Group {
  Guess guess;
  std::vector<Candidate*> members;
  std::pair<uint64_t, uint64_t> weight;  // packets followed, and bytes
};

bool same_frames(const Layout& a, const Layout& b) {
  const auto kind = [](Framing framing) {
    return framing == Framing::kUnsynced ? Framing::kMemory : framing;
  };
  return kind(a.framing) == kind(b.framing) &&
         a.skip % coresight::kFrameSize == b.skip % coresight::kFrameSize;
}

// Wrong frames give many IDs a few bytes each, and some of those pass for packets.
bool is_substantial(const Contender& contender) {
  return contender.reading.signs.likeness == Likeness::kStrong ||
         contender.reading.confirmed_by_code() || contender.reading.bytes >= kEnoughBytes;
}

Split split(const Buffer& bytes, const Layout& layout, Search& search) {
  Split result{layout};
  uint64_t all = 0;
  uint64_t recognised = 0;
  bool marked = false;
  uint64_t read = 0;
  uint64_t lost = 0;
  for (Stream& stream : streams_of(bytes, layout)) {
    std::vector<Contender> contenders = search.contenders(stream);
    all += stream.size;
    if (!contenders.empty()) {
      const Reading& best = contenders.front().reading;
      result.merit += std::max<int64_t>(1, static_cast<int64_t>(best.bytes) + best.score());
      recognised += stream.size;
      marked |= best.signs.likeness == Likeness::kStrong || best.confirmed_by_code();
      read += best.bytes;
      lost += best.lost + kEnoughBytes / 4 * best.bad_packets;
    }
    result.candidates.push_back({std::move(stream), std::move(contenders)});
  }
  if (!marked && 4 * recognised < all) result.merit = 0;
  result.lossy = 16 * lost > read;
  // Frames that are read as plain bytes can pass for packets, but not the other way round.
  result.conclusive = (marked || layout.framing != Framing::kNone) && read >= kEnoughBytes &&
                      64 * lost <= read && 8 * recognised >= 7 * all;
  for (Candidate& candidate : result.candidates) {
    const bool stray = 16 * candidate.stream.size < all - recognised;
    if (stray) std::erase_if(candidate.contenders, std::not_fn(is_substantial));
  }
  return result;
}

// Frames with no syncs are aligned by how well they decode, which under the wrong settings is badly
// at every alignment. So each that looks like frames gets a search of its own.
std::optional<Layout> best_alignment(const Buffer& buffer, Search& search) {
  const Buffer head = buffer.part(0, 16 << 10);
  std::optional<Layout> best;
  int64_t most = 0;
  for (uint64_t skip = 0; skip < coresight::kFrameSize && skip < head.size(); ++skip) {
    const uint64_t frames = (head.size() - skip) / coresight::kFrameSize;
    coresight::FrameCritic critic;
    critic.read(head.part(skip, frames * coresight::kFrameSize).bytes());
    if (4 * critic.surprises() > frames) continue;
    const int64_t merit = split(head, {Framing::kMemory, skip}, search).merit;
    if (merit <= most) continue;
    most = merit;
    best = {Framing::kUnsynced, skip};
  }
  return best;
}

// Tries the layouts that a command could come to, the likeliest first.
Split best_split(const Input& input, const OpenOptions& options, Search& search) {
  std::vector<std::optional<Framing>> hints = {std::nullopt, Framing::kNone, Framing::kMemory};
  if (!options.framing.empty())
    hints.insert(hints.begin(), coresight::parse_framing(options.framing));
  Split best;
  std::vector<Layout> tried;
  for (const std::optional<Framing>& hint : hints) {
    for (const ProtocolType& type : protocol_types()) {
      if (!type.coresight) continue;
      Trial trial(type.make(Settings(), std::make_shared<Sideband>()));
      const Layout layout = coresight::find_layout(input.contents.bytes(), hint, trial);
      const auto is_same = [&](const Layout& other) {
        return other.framing == layout.framing && same_frames(layout, other);
      };
      if (std::ranges::any_of(tried, is_same)) continue;
      tried.push_back(layout);
      Split other = split(input.contents, layout, search);
      if (other.merit > best.merit + best.merit / 16) best = std::move(other);
      if (best.conclusive) return best;
    }
  }
  if (best.merit != 0 && (!best.lossy || best.layout == Layout{Framing::kMemory})) return best;
  if (const std::optional<Layout> layout = best_alignment(input.contents, search)) {
    Split other = split(input.contents, *layout, search);
    if (other.merit > best.merit + best.merit / 16) best = std::move(other);
  }
  return best;
}

// A short source may not show a setting that its neighbours do, so each guess is offered to all.
std::vector<Group> groups_of(std::vector<Candidate*> left, Search& search) {
  std::vector<Group> groups;
  while (!left.empty()) {
    std::vector<Group> offers;
    for (const Candidate* offerer : left) {
      const Guess& guess = offerer->contenders.front().guess;
      if (std::ranges::count(offers, guess, &Group::guess) != 0) continue;
      Group& offer = offers.emplace_back(Group{guess});
      for (Candidate* each : left) {
        const Contender& own = each->contenders.front();
        const auto reading = own.guess == guess ? own.reading : search.read(each->stream, guess);
        if (!reading || own.reading.beats(*reading)) continue;
        offer.members.push_back(each);
        offer.weight.first += reading->followed;
        offer.weight.second += each->stream.size;
      }
    }
    groups.push_back(std::ranges::max(offers, {}, [](const Group& offer) {
      return std::pair(offer.members.size(), offer.weight);
    }));
    std::erase_if(left, [&](const Candidate* each) {
      return std::ranges::count(groups.back().members, each) != 0;
    });
  }
  std::ranges::stable_sort(groups, std::greater{}, &Group::weight);
  return groups;
}

// Text and fill patterns are valid packets in a protocol that has few invalid ones.
bool could_be_other_data(const Stream& stream) {
  constexpr size_t kLongestPattern = 16;
  const std::string_view text = as_text(stream.pieces.front().part(0, 4096).bytes());
  for (size_t period = 1; period <= kLongestPattern && 2 * period < text.size(); ++period) {
    if (text.starts_with(text.substr(period))) return true;
  }
  return std::ranges::all_of(text, [](char letter) {
    return static_cast<uint8_t>(letter) >= ' ' || letter == '\n' || letter == '\r' ||
           letter == '\t';
  });
}

bool fits_as_well(const Candidate& candidate, const ProtocolType* type) {
  return std::ranges::any_of(candidate.contenders, [&](const Contender& each) {
    return each.guess.type == type && !candidate.contenders.front().reading.beats(each.reading);
  });
}

StreamFinding finding_of(const Candidate& candidate, const Group& group) {
  const Guess& guess = group.guess;
  const Contender& best = candidate.contenders.front();
  const Reading& reading = best.reading;
  StreamFinding finding{.trace_id = candidate.stream.id,
                        .bytes = candidate.stream.size,
                        .protocol = std::string(guess.type->name),
                        .settings = guess.settings,
                        .confirmed_by_code = reading.confirmed_by_code(),
                        .undecided = best.undecided};
  // A few packets can be made to fit the wrong code by some setting.
  const bool contrived = !finding.confirmed_by_code && !guess.settings.empty();
  bool in_doubt = reading.followed != 0 && (contrived || !best.undecided.empty());
  for (const Contender& rival : candidate.contenders) {
    // The cores of one chip have one kind of trace unit, so any of them can rule a rival out.
    const auto admits = [&](const Candidate* each) {
      return fits_as_well(*each, rival.guess.type);
    };
    if (rival.guess.type == guess.type || !std::ranges::all_of(group.members, admits)) continue;
    finding.rivals.emplace_back(rival.guess.type->name);
    in_doubt |= !finding.confirmed_by_code || rival.reading.path != reading.path;
  }
  const bool marked = reading.signs.likeness == Likeness::kStrong;
  const bool damaged = 4 * reading.lost > reading.bytes;
  if (!finding.confirmed_by_code && !marked)
    in_doubt |= reading.bytes < kEnoughBytes || damaged || could_be_other_data(candidate.stream);
  const bool self_evident =
      marked && !damaged && guesswork_for(finding.protocol)->questions.empty();
  finding.confidence = in_doubt                                    ? Confidence::kAmbiguous
                       : finding.confirmed_by_code || self_evident ? Confidence::kCertain
                                                                   : Confidence::kLikely;
  return finding;
}

// Names the framing only if the command would not find it. `layout` becomes the one that it uses.
OpenOptions options_for(const Guess& guess, const Input& input, OpenOptions options,
                        Layout& layout) {
  options.protocol = guess.type->name;
  options.settings = guess.settings;
  options.selection = {};
  for (const std::string_view framing : {std::string_view(), name(layout.framing)}) {
    options.framing = framing;
    const Layout used = raw::Setup(input, options).find_layout(input.contents.bytes());
    const bool may_slip = layout.framing == Framing::kUnsynced;
    if (!same_frames(used, layout) || (may_slip && used.framing != layout.framing)) continue;
    layout = used;
    break;
  }
  return options;
}

// A command takes every ID whose packets read well, which may be more or fewer than the group's.
bool takes_just(const Group& group, const Split& split, const Input& input,
                const OpenOptions& options) {
  std::set<std::optional<uint32_t>> taken;
  try {
    const Input start{input.path, false, input.contents.part(0, kSearchedBytes)};
    const std::shared_ptr<CaptureData> capture = open_stored(start, options);
    for (const Source& source : capture->sources) taken.insert(source.info.trace_id);
  } catch (const Error&) {
    return false;
  }
  const bool wary = guesswork_for(options.protocol)->needs_sync;
  return std::ranges::all_of(split.candidates, [&](const Candidate& each) {
    // One that ends just after its first sync point has nothing to lose.
    constexpr uint64_t kSyncBytes = 32;
    if (std::ranges::count(group.members, &each) != 0) {
      const Reading& reading = each.contenders.front().reading;
      return taken.contains(each.stream.id) ||
             (wary && reading.bytes <= kSyncBytes && reading.followed == 0);
    }
    return !taken.contains(each.stream.id) || (wary && each.contenders.empty());
  });
}

}  // namespace

BarePlan plan_bare(const Input& input, const OpenOptions& options) {
  Search search(input.path, options);
  Split best = best_split(input, options, search);
  std::vector<Candidate*> recognised;
  for (Candidate& each : best.candidates) {
    if (!each.contenders.empty()) recognised.push_back(&each);
  }
  if (recognised.empty()) return {};
  const auto is_chosen = [&](const Candidate* each) {
    return each->stream.id && each->stream.id == options.selection.trace_id;
  };
  const bool one_chosen = std::ranges::any_of(recognised, is_chosen);

  BarePlan plan{best.layout};
  for (const Group& group : groups_of(recognised, search)) {
    OpenOptions way = options_for(group.guess, input, options, plan.layout);
    const bool together = best.layout.framing == Framing::kNone ||
                          (!one_chosen && takes_just(group, best, input, way));
    if (together) plan.ways.push_back(way);
    for (const Candidate* member : group.members) {
      plan.streams.push_back(finding_of(*member, group));
      if (one_chosen && !is_chosen(member)) continue;
      way.selection.trace_id = member->stream.id;
      if (!together) plan.ways.push_back(way);
      if (member != group.members.front() || plan.streams.back().confirmed_by_code) continue;
      for (const Contender& rival : std::span(member->contenders).subspan(1)) {
        Layout layout = best.layout;
        plan.other_ways.push_back(options_for(rival.guess, input, options, layout));
        plan.other_ways.back().selection = way.selection;
      }
    }
  }
  for (const Candidate& each : best.candidates) {
    if (each.contenders.empty()) plan.streams.push_back({each.stream.id, each.stream.size});
  }
  std::ranges::sort(plan.streams, {}, &StreamFinding::trace_id);
  return plan;
}

}  // namespace unspool::doctor
