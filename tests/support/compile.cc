#include "support/compile.h"

#include "support/process.h"

namespace unspool::test {

std::string compile(const TempDir& dir, std::vector<std::string> compiler, const std::string& file,
                    const std::string& source) {
  dir.write(file, source);
  const std::string output = dir / (file + ".elf");
  if (compiler[0].starts_with("clang")) compiler.emplace_back("-fuse-ld=lld");
  compiler.insert(compiler.end(), {"-nostdlib", file, "-o", output});
  output_of(compiler, {.directory = dir.path()});
  return output;
}

}  // namespace unspool::test
