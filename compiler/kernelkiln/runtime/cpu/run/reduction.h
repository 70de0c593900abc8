/* Runs the pieces of a reduction, and merges their states pairwise. See plan/reduction.h. */
#pragma once

#include "cpu/run/work.h"

void kk_run_reduction(const kk_run *run);
