#include "case.h"
#include "workload.h"

namespace unspool::bench {

void add_pt_cases(Cases& cases) {
  for (const std::string name : kWorkloadPrograms)
    add_workload_cases(
        cases, "pt",
        {.folder = name + "-x86_64", .trace = "timed.pt", .arguments = {"timed.pt", "--elf", name}},
        {.name = "libipt",
         .command = {program("libipt_count"), "timed.pt", name},
         .profile_target = 20,
         .ranges_target = 8});
}

}  // namespace unspool::bench
