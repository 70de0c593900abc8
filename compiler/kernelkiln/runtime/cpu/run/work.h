/* A plan while it is being run, and the place of one of its tiles. */
#pragma once

#include "core/call.h"
#include "cpu/plan/tile_plan.h"
#include "cpu/window.h"

#define KK_ALL_SWEEPS (-1)

typedef struct {
    const kk_tile_plan *plan;
    const int64_t *scalars;
    kk_call *watched; /* if the dispatch may end early */
    char *scratch;    /* null if the plan needs none */
} kk_run;

/* One call of the kernel. `kk_tile` explains the last three. */
typedef struct {
    int64_t *offsets; /* by operand, from the nest's data; null if all are 0 */
    int64_t rows, width;
    int64_t piece, sweep;
    char *const *states;
    bool adds;
} kk_tile_work;

/* Of those that the last sweep takes. */
static inline bool kk_is_last_piece(const kk_tile_plan *plan, const kk_tile_work *work) {
    return work->piece + 1 >= plan->pieces.in_last_sweep;
}

static inline kk_window kk_tile_window(const kk_tile_plan *plan, const kk_tile_work *work,
                                       int64_t i) {
    uintptr_t offset = work->offsets ? (uintptr_t)work->offsets[i] : 0;
    /* In integers, since the data of positions is null. */
    char *data = (char *)((uintptr_t)plan->nest->data[i] + offset);
    return (kk_window){data, plan->rows->strides[i], plan->lanes->strides[i]};
}

static inline char *kk_thread_scratch(const kk_run *run, int64_t thread) {
    return run->scratch ? run->scratch + thread * run->plan->thread_bytes : NULL;
}
