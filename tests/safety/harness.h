#pragma once

#include <string>
#include <vector>

#include "cli/sample.h"
#include "support/process.h"

namespace unspool::test {

// Runs the command in `directory`, after a line of shell such as "ulimit -f 1".
inline Finished run_after(const std::string& setup, const TempDir& directory,
                          const std::vector<std::string>& arguments) {
  std::vector<std::string> command = {"bash", "-c", setup + "\nexec \"$0\" \"$@\"", unspool_path()};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return run(command, {.directory = directory.path()});
}

// Every occurrence.
inline void replace_in(const TempDir& directory, const std::string& file, const std::string& from,
                       const std::string& to) {
  std::string text = read_file(directory / file);
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  directory.write(file, text);
}

}  // namespace unspool::test
