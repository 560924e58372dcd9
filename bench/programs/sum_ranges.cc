// Takes every element in order through the public API, as a caller of the library would, and prints
// how many instructions ran and, if there are any, how many messages were sent.
//
//   sum_ranges INPUT [--elf FILE[@ADDRESS]] [--symfs DIR] [--protocol NAME] [--time yes] [-j N]
//              [--backward yes]
#include <unspool/capture.h>
#include <unspool/cursor.h>

#include <iostream>
#include <numeric>

int main(int argc, char** argv) try {
  if (argc % 2 != 0) throw std::invalid_argument("give an input, and options with their values");
  unspool::OpenOptions open;
  unspool::ReadOptions read{.time = false};
  bool backward = false;  // the first source, with a cursor
  for (int i = 2; i < argc; i += 2) {
    const std::string option = argv[i];
    const std::string value = argv[i + 1];
    const size_t at = value.find('@');
    if (option == "--elf" && at != value.npos)
      open.elfs.push_back({value.substr(0, at), std::stoull(value.substr(at + 1), nullptr, 0)});
    else if (option == "--elf")
      open.elfs.push_back({value});
    else if (option == "--symfs")
      open.symfs = value;
    else if (option == "--protocol")
      open.protocol = value;
    else if (option == "--time")
      read.time = value == "yes";
    else if (option == "--backward")
      backward = value == "yes";
    else if (option == "-j")
      read.threads = static_cast<unsigned>(std::stoul(value));
    else
      throw std::invalid_argument("there is no option " + option);
  }

  uint64_t instructions = 0;
  uint64_t messages = 0;
  if (backward) {
    unspool::Cursor cursor(unspool::Capture::open(argv[1], open), 0, read);
    cursor.to_end();
    do {
      const auto elements = cursor.piece().batch.elements;
      instructions = std::accumulate(
          elements.rbegin(), elements.rend(), instructions, [](uint64_t sum, const auto& each) {
            return each.kind() == unspool::ElementKind::kRange ? sum + each.range().count : sum;
          });
    } while (cursor.turn(unspool::Way::kBackward));
    std::cout << instructions << '\n';
    return 0;
  }
  unspool::Reader reader = unspool::Capture::open(argv[1], open).read(read);
  while (const auto batch = reader.next()) {
    for (const unspool::Element& element : batch->elements) {
      if (element.kind() == unspool::ElementKind::kRange)
        instructions += element.range().count;
      else if (element.kind() == unspool::ElementKind::kMessage)
        ++messages;
    }
  }
  std::cout << instructions;
  if (messages != 0) std::cout << ' ' << messages;
  std::cout << '\n';
} catch (const std::exception& error) {
  std::cerr << "sum_ranges: " << error.what() << '\n';
  return 1;
}
