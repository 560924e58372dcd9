#pragma once

#include "unspool/doctor.h"

namespace unspool::doctor {

// Adds to `diagnosis.problems` what its other findings call for. `given` are the user's options.
void advise(const OpenOptions& given, Diagnosis& diagnosis);

}  // namespace unspool::doctor
