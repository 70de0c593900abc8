/* A kernel takes only arrays that are adjacent along its lanes. Any other array is packed into
   scratch memory tile by tile, so one body of vector code serves all strides. */
#pragma once

#include "core/nest.h"
#include "cpu/tiles.h"

/* Decides which arrays are packed, once the layout and the axes of a tile are chosen. */
void kk_choose_packs(kk_tiler *tiler);
/* Adds the misaligned arrays that every row of a tile reads, if each of their vectors would touch
   two cache lines. Call it once the tiles are chosen, since the bits must not depend on this. */
void kk_pack_to_align(kk_tiler *tiler, int64_t rows, int64_t width);
/* About how many cycles an element loses if `lanes` and `rows` are the axes of a tile. An array
   that does not vary along `outer` can be packed once for many tiles. */
double kk_packing_cost(const kk_tiler *tiler, const kk_axis *lanes, const kk_axis *rows,
                       const kk_axis *outer);
/* Whether tiles that differ only along this axis have the same packs. */
bool kk_packs_repeat_along(const kk_tiler *tiler, const kk_axis *axis);
/* Gives each pack its place, for tiles up to this size. Returns the bytes that a thread needs. */
int64_t kk_place_packs(kk_tiler *tiler, int64_t rows, int64_t width);
/* Makes a thread's memory ready for its first tile. */
void kk_forget_packs(const kk_tiler *tiler, char *memory);

/* Copies a tile's packed arguments into `memory`, and points `operands` there. */
void kk_pack_tile(const kk_tiler *tiler, const kk_tile_work *work, char *memory,
                  kk_tile_operand *operands);
/* Copies its packed results to where they belong. */
void kk_unpack_tile(const kk_tiler *tiler, const kk_tile_work *work, char *memory);
