/* Stores results that would not survive in the cache around it. */
#pragma once

#include "cpu/tiles.h"

void kk_plan_streaming(kk_tiler *tiler, int64_t bytes_written);

/* Runs the kernel on a tile, streaming as much as its alignment allows. `operands` are the tile's
   own, and may be changed. */
void kk_run_streaming(const kk_tiler *tiler, kk_tile *tile, kk_tile_operand *operands);
/* The elements of the last result that come before its first whole cache line. */
int64_t kk_unaligned_head(const kk_tiler *tiler);
