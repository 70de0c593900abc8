/* Covers an elementwise nest with tiles. */
#pragma once

#include "cpu/plan/tile_plan.h"

void kk_plan_elementwise(kk_tile_plan *plan);
