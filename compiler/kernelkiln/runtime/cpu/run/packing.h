/* Copies a tile's packed arrays into a thread's scratch memory, and out of it. */
#pragma once

#include "cpu/run/work.h"

/* Makes a thread's memory ready for its first tile. */
void kk_forget_packs(const kk_tile_plan *plan, char *memory);
/* Copies a tile's packed arguments into `memory`, and points `operands` there. */
void kk_pack_tile(const kk_tile_plan *plan, const kk_tile_work *work, char *memory,
                  kk_tile_operand *operands);
/* Copies its packed results to where they belong. */
void kk_unpack_tile(const kk_tile_plan *plan, const kk_tile_work *work, char *memory);
