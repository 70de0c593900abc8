#include "cpu/plan/grid.h"

#include "core/integers.h"

static int64_t block_along(const kk_grid *grid, int64_t axis) {
    return axis < KK_BLOCKED_AXES ? grid->block[axis] : 1;
}

/* The axes, from the one along which consecutive blocks differ. */
static int64_t axis_in_turn(const kk_grid *grid, int64_t turn) {
    return turn < 2 ? turn ^ grid->goes_down : turn;
}

kk_grid kk_grid_of(const kk_axes *group, int64_t width, int64_t rows, int64_t layers) {
    kk_grid grid = {group, {width, rows, layers}, 1, false, 0};
    for (int64_t i = 0; i < group->rank; i++)
        grid.count *= kk_ceil_div(group->axes[i].size, block_along(&grid, i));
    return grid;
}

void kk_grid_shift(kk_grid *grid, int64_t head) {
    int64_t size = grid->group->axes[0].size, block = grid->block[0];
    grid->count = grid->count / kk_ceil_div(size, block) * kk_ceil_div(size - head, block);
    grid->head = head;
}

void kk_grid_locate(const kk_grid *grid, int64_t index, int64_t operand_count, int64_t *offsets,
                    int64_t extents[KK_BLOCKED_AXES]) {
    extents[1] = extents[2] = 1;
    for (int64_t turn = 0; turn < grid->group->rank; turn++) {
        int64_t i = axis_in_turn(grid, turn), block = block_along(grid, i), start = 0;
        const kk_axis *axis = &grid->group->axes[i];
        int64_t head = i ? 0 : grid->head;
        if (index && block < axis->size) {
            int64_t blocks = kk_ceil_div(axis->size - head, block);
            start = index % blocks ? head + index % blocks * block : 0;
            index /= blocks;
            for (int64_t j = 0; j < operand_count; j++) offsets[j] += start * axis->strides[j];
        }
        if (i < KK_BLOCKED_AXES)
            extents[i] = kk_min(start ? block : head + block, axis->size - start);
    }
}

kk_distance kk_grid_advance(const kk_grid *grid) {
    for (int64_t turn = 0; turn < grid->group->rank; turn++) {
        int64_t i = axis_in_turn(grid, turn), block = block_along(grid, i);
        if (block < grid->group->axes[i].size)
            return (kk_distance){&grid->group->axes[i], i < 2 ? block : 1};
    }
    return (kk_distance){NULL, 0};
}
