/* Stores results that would not survive in the cache around it. */
#pragma once

#include "tiles.h"

/* Runs the kernel on a tile, streaming as much as its alignment allows. `operands` are the tile's
   own, and may be changed. */
void kk_run_streaming(const kk_tiler *tiler, kk_tile *tile, kk_tile_operand *operands);
