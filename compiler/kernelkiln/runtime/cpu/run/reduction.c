#include "cpu/run/reduction.h"

#include <string.h>

#include "core/integers.h"
#include "core/watch.h"
#include "cpu/plan/reduction.h"
#include "cpu/pool.h"
#include "cpu/run/tile.h"

/* Some rows, as one thread works on them. */
typedef struct {
    const kk_run *run;
    int64_t thread, rows, layers; /* each layer is a step along the second parallel axis */
    int64_t *offsets;             /* by operand */
    char **states;                /* by sweep */
} block;

/* One sweep over all blocks, when threads share each block. */
typedef struct {
    const kk_run *run;
    int64_t sweep;
} shared_sweep;

static block locate_block(const kk_run *run, int64_t index, int64_t thread, int64_t *offsets,
                          char **states) {
    int64_t count = run->plan->nest->operand_count, extents[KK_BLOCKED_AXES];
    memset(offsets, 0, (size_t)count * sizeof *offsets);
    kk_grid_locate(&run->plan->blocks, index, count, offsets, extents);
    return (block){run, thread, extents[0], extents[1], offsets, states};
}

static void run_piece(const block *b, int64_t piece, int64_t sweep, bool adds) {
    const kk_tile_plan *plan = b->run->plan;
    int64_t offsets[plan->nest->operand_count];
    memcpy(offsets, b->offsets, sizeof offsets);
    int64_t length = kk_locate_piece(plan, piece, offsets);
    int64_t in_use = kk_min(sweep + 1, plan->kernel->sweep_count);
    char *states[in_use + 1];
    memcpy(states, b->states, (size_t)in_use * sizeof *states);
    kk_tile_work work = {
        .offsets = offsets,
        .rows = kk_is_along(plan) ? b->rows : length,
        .width = kk_is_along(plan) ? length : b->rows,
        .sweep = sweep,
        .piece = piece,
        .states = states,
        .adds = adds,
    };
    kk_run_tile(b->run, b->thread, &work);
    for (int64_t layer = 1; layer < b->layers; layer++) {
        for (int64_t i = 0; i < plan->nest->operand_count; i++)
            offsets[i] += plan->blocks.group->axes[1].strides[i];
        for (int64_t i = 0; i < in_use; i++) states[i] += plan->pieces.layer_bytes;
        kk_run_tile(b->run, b->thread, &work);
    }
}

static bool goes_on(const block *b) { return kk_goes_on(b->run->watched, b->thread); }

static void merge(const block *b, int64_t sweep, char *into, const char *from) {
    const kk_tile_plan *plan = b->run->plan;
    int64_t step = plan->pieces.layer_bytes;
    for (int64_t at = 0; at < b->layers * step; at += step)
        plan->kernel->merge[plan->machine->level](sweep, into + at, from + at, b->rows);
}

/* Leaves the total of some pieces in `state`. `spare` has room for a state on each level. */
static void reduce_pieces(const block *b, int64_t sweep, int64_t first, int64_t count, char *state,
                          char *spare) {
    const kk_tile_plan *plan = b->run->plan;
    if (count <= plan->pieces.per_leaf) {
        b->states[sweep] = state;
        for (int64_t i = 0; i < count; i++) run_piece(b, first + i, sweep, i > 0);
        return;
    }
    if (count >= plan->machine->tuning->fewest_pieces_watched && !goes_on(b)) return;
    int64_t half = INT64_C(1) << (kk_levels_above(count) - 1);
    reduce_pieces(b, sweep, first, half, state, spare);
    reduce_pieces(b, sweep, first + half, count - half, spare, spare + plan->pieces.state_bytes);
    merge(b, sweep, state, spare);
}

static char *own_states(const kk_run *run, int64_t thread) {
    return kk_thread_scratch(run, thread) + run->plan->states_offset;
}

static void run_block(const void *argument, int64_t index, int64_t thread) {
    const kk_run *run = argument;
    const kk_pieces *pieces = &run->plan->pieces;
    int64_t sweeps = run->plan->kernel->sweep_count, offsets[run->plan->nest->operand_count];
    char *states[sweeps + 1];
    block b = locate_block(run, index, thread, offsets, states);
    if (pieces->grid.count <= 1) return run_piece(&b, 0, KK_ALL_SWEEPS, false);
    for (int64_t sweep = 0; sweep < sweeps; sweep++) {
        char *total = own_states(run, thread) + sweep * pieces->state_bytes;
        reduce_pieces(&b, sweep, 0, pieces->grid.count, total, total + pieces->state_bytes);
        if (!goes_on(&b)) return;
        states[sweep] = total;
    }
    for (int64_t piece = 0; piece < pieces->in_last_sweep && goes_on(&b); piece++)
        run_piece(&b, piece, sweeps, false);
}

/* Of a part of block `index`. A sweep's total ends up in the state of its first part. */
static char *shared_state(const kk_run *run, int64_t index, int64_t sweep, int64_t part) {
    const kk_tile_plan *plan = run->plan;
    int64_t number = (index * plan->kernel->sweep_count + sweep) * plan->pieces.parts + part;
    return run->scratch + plan->threads * plan->thread_bytes + number * plan->pieces.state_bytes;
}

static void run_part(const void *argument, int64_t task, int64_t thread) {
    const shared_sweep *job = argument;
    const kk_run *run = job->run;
    const kk_pieces *pieces = &run->plan->pieces;
    if (pieces->turns_back && job->sweep % 2)
        task = run->plan->blocks.count * pieces->parts - 1 - task;
    int64_t index = task / pieces->parts, part = task % pieces->parts;
    int64_t first = part * pieces->per_part,
            end = kk_min(first + pieces->per_part, pieces->grid.count);
    int64_t offsets[run->plan->nest->operand_count];
    char *states[job->sweep + 1];
    block b = locate_block(run, index, thread, offsets, states);
    for (int64_t sweep = 0; sweep < job->sweep; sweep++)
        states[sweep] = shared_state(run, index, sweep, 0);
    if (job->sweep < run->plan->kernel->sweep_count)
        return reduce_pieces(&b, job->sweep, first, end - first,
                             shared_state(run, index, job->sweep, part), own_states(run, thread));
    for (int64_t piece = first; piece < kk_min(end, pieces->in_last_sweep); piece++)
        run_piece(&b, piece, job->sweep, false);
}

/* The top of the same tree that `reduce_pieces` builds. */
static void merge_parts(const kk_run *run, int64_t index, int64_t sweep) {
    int64_t offsets[run->plan->nest->operand_count], parts = run->plan->pieces.parts;
    block b = locate_block(run, index, 0, offsets, NULL);
    for (int64_t step = 1; step < parts; step *= 2)
        for (int64_t part = 0; part + step < parts; part += 2 * step)
            merge(&b, sweep, shared_state(run, index, sweep, part),
                  shared_state(run, index, sweep, part + step));
}

/* A sweep needs the totals of the one before, so the threads meet after each. */
static void run_shared(const kk_run *run) {
    const kk_tile_plan *plan = run->plan;
    int64_t tasks = plan->blocks.count * plan->pieces.parts;
    shared_sweep job = {run, 0};
    for (; job.sweep < plan->kernel->sweep_count; job.sweep++) {
        kk_parallel(run->watched, plan->threads, tasks, run_part, &job);
        for (int64_t index = 0; index < plan->blocks.count; index++)
            merge_parts(run, index, job.sweep);
    }
    kk_parallel(run->watched, kk_last_sweep_threads(plan), tasks, run_part, &job);
}

void kk_run_reduction(const kk_run *run) {
    const kk_tile_plan *plan = run->plan;
    if (plan->pieces.parts > 1)
        run_shared(run);
    else
        kk_parallel(run->watched, plan->threads, plan->blocks.count, run_block, run);
}
