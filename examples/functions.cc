// Prints how many instructions each function ran.
//
//   functions samples/queens
#include <unspool/capture.h>
#include <unspool/text.h>

#include <iostream>
#include <map>

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: functions INPUT\n";
    return 2;
  }
  const unspool::Capture capture = unspool::Capture::open(argv[1]);
  const unspool::Counts counts = capture.count();

  std::map<std::string, uint64_t> instructions;
  for (const auto& [range, space, count] : counts.ranges) {
    const auto symbol = capture.code().symbol(space, range.start);
    instructions[symbol ? unspool::demangle(symbol->name) : "[unknown]"] += range.count * count;
  }
  for (const auto& [name, count] : instructions)
    std::cout << count << ' ' << unspool::printable(name) << '\n';
  for (const unspool::Loss& loss : counts.account.losses)
    std::cerr << loss.faults << " gaps: " << unspool::explain(loss.first) << '\n';
} catch (const unspool::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
