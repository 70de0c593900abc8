/* Cuts a group of axes into blocks, and finds a block by its number. */
#pragma once

#include <stdbool.h>

#include "core/nest.h"

#define KK_BLOCKED_AXES 3

/* The first few axes are cut into lengths of `block`, and the others into single positions. */
typedef struct {
    const kk_axes *group;
    int64_t block[KK_BLOCKED_AXES];
    int64_t count;
    bool goes_down; /* consecutive blocks differ along the second axis, not the first */
    int64_t head;   /* by how much the first block along the first axis is longer */
} kk_grid;

/* So many steps along an axis. With no steps, the axis may be null. */
typedef struct {
    const kk_axis *axis;
    int64_t steps;
} kk_distance;

kk_grid kk_grid_of(const kk_axes *group, int64_t width, int64_t rows, int64_t layers);
/* Moves the cuts along the first axis by `head`. There must be some, further apart than that. */
void kk_grid_shift(kk_grid *grid, int64_t head);
/* Adds a block's place to each operand's byte offset, and gives its extents. */
void kk_grid_locate(const kk_grid *grid, int64_t index, int64_t operand_count, int64_t *offsets,
                    int64_t extents[KK_BLOCKED_AXES]);
/* From most blocks to the next. It has no steps if there is only one. */
kk_distance kk_grid_advance(const kk_grid *grid);
