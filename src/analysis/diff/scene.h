#pragma once

#include <span>

#include "unspool/diff.h"

namespace unspool::diff {

// Fills in the places of courses that have their numbers, by reading the run up to the last.
// Call stacks cost several times what comparing does, so they are not kept until one is wanted.
void find_places(const Capture& capture, const ReadOptions& reading,
                 std::span<DiffCourse* const> courses);

}  // namespace unspool::diff
