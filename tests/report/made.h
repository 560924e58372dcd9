#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "encoders/itm_encoder.h"
#include "support/files.h"
#include "support/process.h"

namespace unspool::test {

// Runs `unspool report` in `directory`. The page is in Finished::out.
inline Finished make_report(std::vector<std::string> arguments,
                            const std::filesystem::path& directory = {}) {
  arguments.insert(arguments.begin(), "report");
  return run_unspool(arguments, {.directory = directory});
}

// Synthetic SWO: three samples in the sample's is_safe, and one in its solve.
inline std::string write_samples(const TempDir& dir) {
  ItmEncoder itm;
  itm.sync().pc_sample(0x40015c).pc_sample(0x400160).pc_sample(0x4001c0).pc_sample(0x40015c);
  return dir.write("samples.bin", itm.bytes());
}

inline std::string write_messages(const TempDir& dir) {
  ItmEncoder itm;
  itm.sync().text(0, "booted\n").text(1, "</script><!-- battery low\n").text(0, "asleep\n");
  return dir.write("messages.bin", itm.bytes());
}

}  // namespace unspool::test
