/* Runs the plan of a CPU kernel. Like all of run/, this decides nothing. */
#pragma once

#include "core/call.h"
#include "cpu/plan/tile_plan.h"

void kk_run_kernel(kk_call *call, const kk_tile_plan *plan, const int64_t *scalars);
