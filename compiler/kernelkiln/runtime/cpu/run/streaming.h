/* Runs a tile whose results may be written around the caches. */
#pragma once

#include "cpu/plan/tile_plan.h"

/* `operands` are the tile's own, and may be changed. */
void kk_run_streaming(const kk_tile_plan *plan, kk_tile *tile, kk_tile_operand *operands);
