/* Chooses how the lanes lie in a nest that has reduced axes: along one row, along a few rows
   abreast, or across rows. That decides the order of sums, so it reads only the `kk_sum_order`. */
#pragma once

#include "cpu/plan/tile_plan.h"

/* Takes the layout, and the axis for its lanes, that should waste the fewest cycles. */
void kk_choose_row_layout(kk_tile_plan *plan);
