// The seeds of the containers, each an Archive.
#pragma once

#include "target.h"

namespace unspool::fuzz {

// arm_seeds.cc
Seeds frame_seeds();
Seeds snapshot_seeds();

// intel_seeds.cc
Seeds bare_intel_seeds();
Seeds btrace_seeds();
Seeds lldb_seeds();
Seeds simple_pt_seeds();

// perf_seeds.cc
Seeds perf_intel_seeds();
Seeds perf_coresight_seeds();
Seeds perf_directory_seeds();
Seeds perf_parts_seeds();

// other_seeds.cc
Seeds etrace_seeds();
Seeds qemu_log_seeds();
Seeds simpletrace_seeds();
Seeds address_list_seeds();
Seeds record_seeds();  // a file for each chunk, without its padding
Seeds powervr_log_seeds();
Seeds powervr_ring_seeds();

}  // namespace unspool::fuzz
