/* Covers the points of a procedure with tiles. They may be few, and each may be long work. */
#pragma once

#include "cpu/plan/tile_plan.h"

void kk_plan_procedure(kk_tile_plan *plan);
