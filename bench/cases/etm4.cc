#include "case.h"
#include "workload.h"

namespace unspool::bench {

void add_etm4_cases(Cases& cases) {
  for (const std::string name : kWorkloadPrograms)
    add_workload_cases(cases, "etm4",
                       {.folder = name + "-aarch64", .trace = "trace.bin", .arguments = {"."}},
                       {.name = "libopencsd",
                        .command = {program("opencsd_count"), ".", "etm4", "0x10", "A"},
                        .profile_target = 80,
                        .ranges_target = 40});
}

}  // namespace unspool::bench
