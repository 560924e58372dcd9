// Stacks as flamegraph.pl, speedscope and their kin read them.
#include <algorithm>
#include <string>
#include <vector>

#include "output/put.h"
#include "unspool/call_profile.h"
#include "unspool/text.h"

namespace unspool {

void write_profile_folded(const CallProfile& profile, Sink& sink, CostKind kind) {
  std::vector<std::string> names;
  for (const FunctionProfile& function : profile.functions) {
    std::string& name = names.emplace_back(printable(function.name));
    std::ranges::replace(name, ';', ':');
  }
  std::string stack;
  std::vector<size_t> ends = {0};  // of the stack's text, by depth
  for (const CallNode& node : profile.nodes) {
    ends.resize(node.depth + 1);
    stack.resize(ends.back());
    if (node.depth != 0) stack += ';';
    stack += names[node.function];
    ends.push_back(stack.size());
    if (node.self[kind] != 0) sink << stack << " " << Decimal{node.self[kind]} << "\n";
  }
}

}  // namespace unspool
