#include "analysis/coverage/source_tally.h"

#include <algorithm>
#include <utility>

#include "base/word_hash.h"

namespace unspool::coverage {

void SourceTotals::Part::add(const Part& same) {
  for (size_t i = 0; i < ran.size(); ++i) ran[i] = ran[i] || same.ran[i];
  for (size_t i = 0; i < branches.size(); ++i) {
    branches[i].taken += same.branches[i].taken;
    branches[i].not_taken += same.branches[i].not_taken;
  }
}

void SourceTotals::File::add(uint32_t line, Origin origin, Part part) {
  // Outside a symbol, nothing shows that two copies are the same code.
  if (origin.symbol.empty()) origin.offset = parts.size();
  const auto [entry, is_new] =
      parts.try_emplace({line, origin, part.ran.size(), part.branches.size()});
  if (is_new)
    entry->second = std::move(part);
  else
    entry->second.add(part);
}

std::vector<FileCoverage> SourceTotals::files() && {
  std::vector<FileCoverage> result;
  for (auto& [path, file] : files_) {
    if (file.lines.empty()) continue;
    FileCoverage& shown = result.emplace_back(FileCoverage{.path = path});
    for (const auto& [key, part] : file.parts) {
      for (const bool ran : part.ran) shown.totals.instructions.add(ran);
      for (const BranchCoverage& branch : part.branches)
        file.lines[std::get<0>(key)].branches.push_back(branch);
    }
    for (auto& [number, line] : file.lines) {
      line.number = number;
      std::ranges::stable_sort(line.branches, {}, &BranchCoverage::address);
      shown.totals.lines.add(line.count != 0);
      for (const BranchCoverage& branch : line.branches) shown.totals.branches += branch.ratio();
      shown.lines.push_back(std::move(line));
    }
    std::set<std::string> names;
    for (auto& [key, function] : file.functions) {
      SourceFunction& each = shown.functions.emplace_back(std::move(function.shown));
      // Overloads and lambdas that were only ever inlined have no mangled name.
      if (!names.insert(each.symbol).second) each.symbol += ":" + std::to_string(each.line);
      each.calls = std::max<uint64_t>(each.calls, function.ran);
      each.lines.assign(function.lines.begin(), function.lines.end());
      shown.totals.functions.add(function.ran);
    }
  }
  return result;
}

SourceTally::SourceTally(const Outline& outline, std::span<const Step> steps, SourceRules& rules)
    : source_(outline.source),
      steps_(steps),
      rules_(rules),
      file_rules_(source_.files.size()),
      extents_(source_.extents) {
  for (const FunctionScope& scope : source_.scopes) copies_.push_back({scope});
}

const FileRule& SourceTally::rule(uint32_t file) {
  if (file_rules_[file] == nullptr) file_rules_[file] = &rules_.of(source_.files[file]);
  return *file_rules_[file];
}

size_t SourceTally::copy_of(const SweptInstruction& instruction) {
  if (const Extent* extent = extent_.at(instruction.offset)) return extent->index;
  const SymbolEntry* symbol = instruction.function;
  const auto [entry, is_new] = copies_of_symbols_.try_emplace(symbol, copies_.size());
  if (is_new) copies_.emplace_back();
  if (is_new && symbol != nullptr)
    copies_.back().scope = {.name = symbol->name, .entry = symbol->start};
  return entry->second;
}

bool SourceTally::add(const SweptInstruction& instruction, uint64_t address) {
  if (instruction.row == nullptr || instruction.row->file == 0)
    return rules_.admits_code_without_lines();
  const LineRow& row = *instruction.row;
  const size_t index = copy_of(instruction);
  Copy& copy = copies_[index];
  copy.has_code = true;
  copy.most = std::max(copy.most, instruction.count);
  const bool is_landmark = instruction.decides ||
                           (row.statement && row.start == instruction.offset) ||
                           (copy.scope.entry_is_marked && copy.scope.entry == instruction.offset);
  copy.provable |= instruction.decides || (is_landmark && !instruction.predicated);
  copy.entered |=
      is_landmark && (instruction.predicated ? instruction.taken : instruction.count) != 0;
  copy.has_predicated |= instruction.predicated;
  if (copy.entry_line == 0 || copy.scope.entry == instruction.offset)
    std::tie(copy.entry_file, copy.entry_line) = std::tie(row.file, row.line);
  Copy* outer = &copy;
  while (outer->scope.inlined_in) outer = &copies_[*outer->scope.inlined_in];
  if (instruction.function != nullptr && instruction.function->start == outer->scope.entry) {
    outer->symbol = instruction.function;
    outer->restarts += instruction.restarts;
  }

  // A function with no prologue has no code on its opening line, which runs with each call.
  if (instruction.offset == outer->scope.entry && row.file == outer->scope.file &&
      row.first_line >= outer->scope.line)
    std::tie(outer->entry_file, outer->entry_line) = std::tie(row.file, row.first_line);

  if (!rule(row.file).admits(row.line)) return false;
  if (row.line == 0) return true;  // code that the compiler gives to no line
  const LineKey key{index, row.file, row.line};
  if (latest_ == lines_.end() || latest_->first != key) latest_ = lines_.try_emplace(key).first;
  Line& line = latest_->second;
  line.count = std::max(line.count, instruction.count);
  if (const SymbolEntry* symbol = instruction.function; symbol != nullptr && line.part.ran.empty())
    line.origin = {symbol->name, symbol->end - symbol->start, instruction.offset - symbol->start};
  line.part.ran.push_back(instruction.count != 0);
  if (instruction.decides) {
    line.part.branches.push_back({address, instruction.taken, instruction.not_taken});
    line.origin.tests = WordHash()(std::pair(line.origin.tests, instruction.encoding));
  }
  return true;
}

uint64_t SourceTally::calls(const Copy& copy) const {
  const auto after = std::ranges::upper_bound(steps_, copy.scope.entry, {}, &Step::offset);
  const uint64_t count = after == steps_.begin() ? 0 : std::prev(after)->count;
  return std::min(count - std::min(count, copy.restarts), copy.most);
}

void SourceTally::add_line(const LineKey& key, uint64_t count) {
  const auto [copy, file, line] = key;
  if (file != 0 && line != 0 && rule(file).admits(line))
    lines_[key].count = std::max(lines_[key].count, count);
}

// A compiler moves instructions out of an inlined function, to where they run whether or not it
// does. Its entry, its branches and the starts of its statements stay, so only those count as
// proof. A copy that became a conditional move, or predicated instructions, has none, and is left
// out.
void SourceTally::settle_copies() {
  for (size_t index = copies_.size(); index-- != 0;) {
    Copy& copy = copies_[index];
    const FunctionScope& scope = copy.scope;
    if (!copy.has_code) continue;
    if (!scope.inlined_in) {
      copy.provable = true;
      copy.entered = copy.most != 0;
      add_line({index, copy.entry_file, copy.entry_line}, calls(copy));
      continue;
    }

    // The entry is often marked at an instruction of the caller's. Before predicated code, that can
    // be ahead of the test.
    if (scope.entry_is_marked && !copy.has_predicated) {
      copy.provable = true;
      copy.entered |= calls(copy) != 0;
    }
    Copy& outer = copies_[*scope.inlined_in];
    outer.has_code = true;
    outer.provable |= copy.provable;
    outer.entered |= copy.entered;
    outer.most = std::max(outer.most, copy.most);
    // The line of the call may have no instruction of its own.
    if (copy.provable)
      add_line({*scope.inlined_in, scope.call_file, scope.call_line},
               copy.entered ? std::max<uint64_t>(calls(copy), 1) : 0);
  }
}

SourceTotals::Function* SourceTally::add_function(const Copy& copy, SourceTotals& totals) {
  const FunctionScope& scope = copy.scope;
  const bool declared = scope.file != 0 && scope.line != 0;
  const uint32_t file = declared ? scope.file : copy.entry_file;
  const uint32_t line = declared ? scope.line : copy.entry_line;
  const std::string_view symbol = copy.symbol != nullptr ? copy.symbol->name : "";
  const std::string_view name = scope.name.empty() ? symbol : scope.name;
  if (!copy.provable || name.empty() || line == 0 || !rule(file).admits(line)) return nullptr;

  SourceTotals::Function& function =
      totals.file(rule(file).path).functions[{line, std::string(name)}];
  SourceFunction& shown = function.shown;
  if (shown.line == 0) shown = {.symbol = std::string(name), .line = line, .entry_line = line};
  // GCC gives a function with internal linkage no linkage name.
  if (!name.starts_with("_Z") && symbol.starts_with("_Z"))
    shown.symbol = symbol.substr(0, symbol.find('.'));
  if (!scope.inlined_in && copy.entry_file == file) shown.entry_line = copy.entry_line;
  // GCC splits a function into a head and a part that the head calls.
  if (copy.entered && symbol.find(".part.") == std::string_view::npos) shown.calls += calls(copy);
  function.ran |= copy.entered;
  return &function;
}

void SourceTally::add_to(SourceTotals& totals) && {
  settle_copies();
  auto entry = lines_.begin();
  for (size_t index = 0; index < copies_.size(); ++index) {
    const Copy& copy = copies_[index];
    SourceTotals::Function* function = add_function(copy, totals);
    for (; entry != lines_.end() && std::get<0>(entry->first) == index; ++entry) {
      const uint32_t file_index = std::get<1>(entry->first);
      const uint32_t number = std::get<2>(entry->first);
      Line& here = entry->second;
      SourceTotals::File& file = totals.file(rule(file_index).path);
      if (!here.part.ran.empty()) file.add(number, here.origin, std::move(here.part));
      if (!copy.provable) continue;
      LineCoverage& line = file.lines[number];
      if (copy.entered) line.count += here.count;
      const uint32_t own_file = copy.scope.file != 0 ? copy.scope.file : copy.entry_file;
      if (function != nullptr && file_index == own_file) function->lines.insert(number);
    }
  }
}

}  // namespace unspool::coverage
