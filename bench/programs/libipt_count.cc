// Prints how many instructions ran, by libipt's block decoder.
//
//   libipt_count TRACE ELF[@BIAS]...
#include <iostream>

#include "base/buffer.h"
#include "code/elf_file.h"
#include "peers/libipt.h"

int main(int argc, char** argv) try {
  if (argc < 3) throw std::invalid_argument("give a trace and ELF files");
  std::vector<unspool::test::LibiptSection> sections;
  for (const std::string& word : std::vector<std::string>(argv + 2, argv + argc)) {
    const std::string path = word.substr(0, word.find('@'));
    const uint64_t bias = path == word ? 0 : std::stoull(word.substr(path.size() + 1), nullptr, 0);
    const auto elf = unspool::ElfFile::open(unspool::Buffer::map(path));
    if (!elf) throw std::invalid_argument(path + " is not an ELF file");
    for (const unspool::ElfSegment& segment : elf->segments()) {
      if (segment.executable)
        sections.push_back({path, segment.offset, segment.size, segment.address + bias});
    }
  }
  const unspool::Buffer trace = unspool::Buffer::map(argv[1]);
  std::cout << unspool::test::libipt_count(trace.bytes(), sections) << '\n';
} catch (const std::exception& error) {
  std::cerr << "libipt_count: " << error.what() << '\n';
  return 1;
}
