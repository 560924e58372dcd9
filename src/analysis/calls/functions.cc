#include "analysis/calls/functions.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <string_view>

namespace unspool {
namespace {

template <typename Map>
Map& with_room(Map& cache) {
  if (cache.size() >= 1 << 19) cache.clear();
  return cache;
}

bool holds(std::string_view symbol, std::string_view part) {
  return symbol.find(part) != std::string_view::npos;
}

bool is_stub(std::string_view symbol) {
  constexpr std::string_view kPrefixes[] = {".plt", ".iplt", "__x86_indirect_thunk",
                                            "__x86_return_thunk", "__llvm_retpoline_"};
  const bool by_linker =
      symbol.ends_with("_veneer") || holds(symbol, "LongThunk_") || holds(symbol, "ADRPThunk_");
  return symbol.ends_with("@plt") || (symbol.starts_with("__") && by_linker) ||
         std::ranges::any_of(kPrefixes, [&](auto prefix) { return symbol.starts_with(prefix); });
}

Role role_of(std::string_view symbol) {
  // Of a stub too, since the library behind it may be missing.
  if (holds(symbol, "setjmp") || holds(symbol, "getcontext")) return Role::kSetJump;
  if (symbol.ends_with("@plt")) return Role::kNone;
  if (symbol == "_start") return Role::kStart;
  if (symbol.ends_with("_Handler") || symbol.ends_with("_IRQHandler")) return Role::kVectorTarget;

  symbol = symbol.substr(0, symbol.find('@'));
  symbol.remove_prefix(std::min(symbol.find_first_not_of('_'), symbol.size()));
  if (symbol == "swapcontext" || symbol == "setcontext" || symbol == "jump_fcontext")
    return Role::kSwitch;
  if (symbol == "restore_rt" || symbol == "kernel_rt_sigreturn" || symbol.ends_with("_sa_restorer"))
    return Role::kRestorer;
  if (symbol == "Unwind_RaiseException" || symbol == "Unwind_ForcedUnwind") return Role::kThrow;
  return symbol == "Unwind_Resume" ? Role::kResumeThrow : Role::kNone;
}

}  // namespace

// GCC names the part "f.cold", and LLVM "f.cold.1".
std::string_view without_cold(std::string_view symbol) {
  if (symbol.ends_with(".cold")) return symbol.substr(0, symbol.rfind(".cold"));
  return symbol.substr(0, symbol.find(".cold."));
}

Site Functions::find_site(SpaceId space, uint64_t address) {
  const auto [entry, is_new] = with_room(sites_).try_emplace({space, address});
  Site& found = entry->second;
  if (!is_new) return found;
  const std::optional<Symbol> symbol = code_.symbol(space, address);
  if (!symbol) {
    const auto called = entries_.find(place(space, address));
    if (called != entries_.end()) found.begins = called->second;
    return found;
  }
  const FunctionId id = intern({.kind = FunctionKind::kSymbol,
                                .symbol = std::string(symbol->name),
                                .space = space,
                                .address = symbol->start});
  const bool cold = without_cold(symbol->name) != symbol->name;
  return found = {.start = symbol->start,
                  .end = symbol->end,
                  .function = id,
                  .begins = address == symbol->start && !cold ? id : Site::kNoSymbol,
                  .cold = cold,
                  .stub = functions_[id].stub,
                  .role = functions_[id].role};
}

FunctionId Functions::entered_at(SpaceId space, uint64_t address) {
  if (const Site found = site(space, address); found.named()) return found.function;
  const auto [entry, is_new] = with_room(unnamed_).try_emplace({space, address});
  if (!is_new) return entry->second;
  if (size() >= kMaxUnnamed) return entry->second = untraced();
  const std::string name = places_.name(space, address);
  return entry->second =
             intern({.kind = FunctionKind::kUnnamed,
                     .name = name.empty() ? fmt::format("[{:#x}]", address) : "[" + name + "]",
                     .space = space,
                     .address = address});
}

FunctionId Functions::exception(const std::string& name) {
  return intern({.kind = FunctionKind::kException, .name = "[" + name + "]", .symbol = name});
}

FunctionId Functions::exception(const Exception& taken) {
  const bool numbered = taken.has_number && size() < kMaxUnnamed;
  const auto [entry, is_new] =
      with_room(exceptions_).try_emplace({taken.name, numbered ? int64_t{taken.number} : -1});
  if (!is_new) return entry->second;
  return entry->second = exception(taken.name != nullptr ? taken.name
                                   : numbered            ? fmt::format("exception {}", taken.number)
                                                         : "interrupt");
}

FunctionId Functions::untraced() {
  return intern({.kind = FunctionKind::kUnnamed, .name = "[unknown]", .address = UINT64_MAX});
}

std::span<const Piece> Functions::pieces(SpaceId space, const Range& range, bool inlined) {
  const auto [entry, is_new] =
      with_room(pieces_).try_emplace({space, range.start, range.end, inlined});
  std::vector<Piece>& result = entry->second;
  if (!is_new) return result;
  const std::vector<uint64_t> addresses = code_.addresses(space, range);
  if (addresses.size() != range.count) return result = {{range.start, range.count}};
  for (const uint64_t address : addresses) {
    std::vector<FunctionId> chain =
        inlined ? inlined_at(space, address) : std::vector<FunctionId>{};
    if (result.empty() || result.back().inlined != chain ||
        site(space, result.back().address).function != site(space, address).function) {
      result.push_back({address, 0, std::move(chain)});
    }
    ++result.back().count;
  }
  return result;
}

bool Functions::same_code(SpaceId one, SpaceId other, uint64_t address) const {
  return one == other || place(one, address) == place(other, address);
}

FunctionId Functions::last_called_before(SpaceId space, uint64_t address) const {
  const Place wanted = place(space, address);
  const auto after = entries_.upper_bound(wanted);
  if (after == entries_.begin()) return Site::kNoSymbol;
  const auto& [where, function] = *std::prev(after);
  return where.first == wanted.first ? function : Site::kNoSymbol;
}

FunctionId Functions::other_caller(SpaceId space, uint64_t address, FunctionId running) const {
  const auto found = callers_.find({space, address});
  if (found == callers_.end() || found->second.function == running) return Site::kNoSymbol;
  // It may have got there by a tail call, to a function that was not yet known.
  const auto [function, seen_to_begin] = found->second;
  const FunctionId around = last_called_before(space, address - 1);
  return (seen_to_begin ? around == function : around != running) ? function : Site::kNoSymbol;
}

void Functions::learn_caller(SpaceId space, uint64_t address, FunctionId function,
                             bool seen_to_begin) {
  with_room(callers_).try_emplace({space, address}, Caller{function, seen_to_begin});
}

FunctionId Functions::learn_entry(SpaceId space, uint64_t address) {
  const FunctionId id = entered_at(space, address);
  if (functions_[id].kind == FunctionKind::kUnnamed && size() < kMaxUnnamed) {
    entries_.try_emplace(place(space, address), id);
    sites_.erase({space, address});
    recent_slot(address) = {};
  }
  return id;
}

Functions::Place Functions::place(SpaceId space, uint64_t address) const {
  const std::optional<MappingInfo> mapping = code_.mapping(space, address);
  if (!mapping) return {std::nullopt, address};
  return {mapping->image, file_offset(*mapping, address)};
}

FunctionId Functions::intern(Function function) {
  Place where;
  if (function.kind != FunctionKind::kException) where = place(function.space, function.address);
  if (function.kind == FunctionKind::kInlined) where.second = 0;
  const auto id = static_cast<FunctionId>(functions_.size());
  const auto [entry, is_new] = ids_.try_emplace({function.kind, where, function.symbol}, id);
  if (!is_new) return entry->second;

  if (function.name.empty()) function.name = demangle(function.symbol);
  function.image = where.first;
  function.family = id;
  if (function.kind == FunctionKind::kSymbol) {
    function.stub = is_stub(function.symbol);
    function.role = role_of(function.symbol);
    function.family =
        families_.try_emplace({where.first, std::string(without_cold(function.symbol))}, id)
            .first->second;
  }
  functions_.push_back(std::move(function));
  return id;
}

std::vector<FunctionId> Functions::inlined_at(SpaceId space, uint64_t address) {
  std::vector<SourceFrame> frames = code_.frames(space, address);
  std::vector<FunctionId> chain;
  for (size_t i = frames.size(); i > 1; --i) {
    chain.push_back(intern({.kind = FunctionKind::kInlined,
                            .symbol = std::move(frames[i - 2].function),
                            .space = space,
                            .address = address}));
  }
  return chain;
}

}  // namespace unspool
