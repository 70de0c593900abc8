/* Feeds a CPU kernel with tiles.

   A kernel takes only arrays that are adjacent along its lanes. Any other array is packed into
   scratch memory tile by tile, so one body of vector code serves all strides. */
#pragma once

#include "call.h"

/* Axes cut into blocks: the first two by `block`, the others into single positions. */
typedef struct {
    const kk_axes *group;
    int64_t block[2];
    int64_t count;
} kk_grid;

typedef struct {
    const kk_kernel *kernel;
    const kk_nest *nest;
    const int64_t *scalars;
    const kk_layout *layout;
    const kk_axis *lanes, *rows; /* the two axes of a tile */
    bool is_flat;                /* a tile's rows are laid end to end, and run as one */
    bool is_streaming;
    int64_t threads;

    /* Set by `kk_tiler_reserve`. Offsets are within a thread's own part of `scratch`. */
    char *scratch;
    int64_t pack_rows, pack_width;
    int64_t thread_bytes, pack_offset, cache_offset, spare_offset;
} kk_tiler;

/* One call of the kernel. */
typedef struct {
    int64_t *offsets; /* by operand, from the nest's data */
    int64_t rows, width;
    int64_t sweep;
    bool is_first;
    char *const *states;
} kk_tile_work;

#define KK_ALL_SWEEPS (-1)

kk_grid kk_grid_of(const kk_axes *group, int64_t block0, int64_t block1);
/* Adds a block's place to `offsets`, and gives its extents along the first two axes. */
void kk_grid_locate(const kk_grid *grid, int64_t index, int64_t operand_count, int64_t *offsets,
                    int64_t extents[2]);
void kk_move_axis(const kk_axes *group, int64_t from, int64_t to);

/* The bytes of an element, summed over the arrays that must be packed. */
int64_t kk_packed_bytes(const kk_tiler *tiler);
/* About how many cycles an element loses if `lanes` and `rows` are the axes of a tile. */
double kk_packing_cost(const kk_tiler *tiler, const kk_axis *lanes, const kk_axis *rows);

/* Gets scratch memory for tiles up to this size, with `spare` bytes more for each thread, and
   `shared` bytes after them all. */
bool kk_tiler_reserve(kk_call *call, kk_tiler *tiler, int64_t rows, int64_t width, int64_t cache,
                      int64_t spare, int64_t shared);
void kk_run_tile(const kk_tiler *tiler, int64_t thread, const kk_tile_work *work);

/* The two ways to cover a nest with tiles: elementwise.c and reduce.c. */
void kk_run_elementwise(kk_call *call, kk_tiler *tiler);
void kk_run_reduction(kk_call *call, kk_tiler *tiler);
/* Elements in a tile, so that packed arrays stay in the first cache and the threads share evenly.
 */
int64_t kk_tile_elements(const kk_tiler *tiler);
