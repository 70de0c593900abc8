/* Feeds a CPU kernel with tiles. */
#pragma once

#include "core/call.h"
#include "core/nest.h"
#include "cpu/copy.h"

#define KK_BLOCKED_AXES 3

/* Axes cut into blocks: the first few by `block`, the others into single positions. */
typedef struct {
    const kk_axes *group;
    int64_t block[KK_BLOCKED_AXES];
    int64_t count;
    bool goes_down; /* consecutive blocks differ along the second axis, not the first */
    int64_t head;   /* by how much the first block along the first axis is longer */
} kk_grid;

typedef struct {
    const kk_axis *axis;
    int64_t steps;
} kk_distance;

/* Where an array goes in scratch memory. A bundle of interleaved ones is described by its first. */
typedef struct {
    bool is_packed;
    int64_t first, channel;
    int64_t channels;     /* in the bundle that it is first of, or 0 */
    int64_t offset;       /* within a thread's own part of the scratch memory */
    int64_t plane, pitch; /* bytes to the next channel, and to the next row */
} kk_pack;

typedef struct {
    const kk_kernel *kernel;
    const kk_nest *nest;
    const int64_t *scalars;
    const kk_layout *layout;
    const kk_axis *lanes, *rows; /* the two axes of a tile */
    bool is_flat;                /* a tile's rows are laid end to end, and run as one */
    bool is_in_place, prefetches;
    int64_t streamed_share; /* of the results, set by `kk_plan_streaming` */
    int64_t bytes_moved;    /* by the whole dispatch; 0 if it is small */
    int64_t threads;
    kk_call *watched; /* if the dispatch may end early */

    /* What the kernel prefetches: of packed arrays the next tile, and of others what is `soon`. */
    kk_distance next_tile, soon;

    /* Set by `kk_choose_packs`. */
    kk_pack *packs;
    int64_t packed_bytes;   /* of an element, summed over the packed arrays */
    int64_t repeated_bytes; /* the part of that which is the same in each row of a tile */

    /* Set by `kk_tiler_reserve`. Offsets are within a thread's own part of `scratch`. */
    char *scratch;
    int64_t thread_bytes, cache_offset, spare_offset;
} kk_tiler;

/* One call of the kernel. */
typedef struct {
    int64_t *offsets; /* by operand, from the nest's data */
    int64_t rows, width;
    int64_t sweep;
    bool is_first;
    char *const *states;
    bool adds;
} kk_tile_work;

#define KK_ALL_SWEEPS (-1)

kk_grid kk_grid_of(const kk_axes *group, int64_t width, int64_t rows, int64_t layers);
/* For a first axis of several blocks, which are longer than `head`. */
void kk_grid_shift(kk_grid *grid, int64_t head);
/* Adds a block's place to `offsets`, and gives its extents along the blocked axes. */
void kk_grid_locate(const kk_grid *grid, int64_t index, int64_t operand_count, int64_t *offsets,
                    int64_t extents[KK_BLOCKED_AXES]);
/* From most blocks to the next. It has no steps if there is only one. */
kk_distance kk_grid_advance(const kk_grid *grid);
void kk_move_axis(const kk_axes *group, int64_t from, int64_t to);

static inline kk_window kk_tile_window(const kk_tiler *tiler, const kk_tile_work *work, int64_t i) {
    /* In integers, since the data of positions is null. */
    char *data = (char *)((uintptr_t)tiler->nest->data[i] + (uintptr_t)work->offsets[i]);
    return (kk_window){data, tiler->rows->strides[i], tiler->lanes->strides[i]};
}

/* Among how many interleaved arrays the kernel finds this one, and which of them it is. */
static inline kk_channel kk_channel_of(const kk_tiler *tiler, int64_t i) {
    return tiler->layout->channels ? tiler->layout->channels[i] : (kk_channel){1, 0, i};
}

bool kk_has_positions(const kk_tiler *tiler);
/* Whether the layout takes arrays to be the same in all lanes only if they are so along `axis`. */
bool kk_layout_suits(const kk_tiler *tiler, const kk_axis *axis);

/* Gets scratch memory for tiles up to this size, with `spare` bytes more for each thread, and
   `shared` bytes after them all. */
bool kk_tiler_reserve(kk_call *call, kk_tiler *tiler, int64_t rows, int64_t width, int64_t cache,
                      int64_t spare, int64_t shared);
void kk_run_tile(const kk_tiler *tiler, int64_t thread, const kk_tile_work *work);
/* Runs each block of the grid as a tile, on the tiler's threads. */
void kk_run_grid(const kk_tiler *tiler, kk_grid grid);

/* The ways to cover a nest with tiles: procedure.c, elementwise.c and reduce.c. */
void kk_run_procedure(kk_call *call, kk_tiler *tiler);
void kk_run_elementwise(kk_call *call, kk_tiler *tiler);
void kk_run_reduction(kk_call *call, kk_tiler *tiler);
/* Elements in a tile, so that its packs fit in `room` bytes and the threads share evenly. */
int64_t kk_tile_elements(const kk_tiler *tiler, int64_t room);
