/* Covers a nest that has reduced axes with tiles.

   The rows are cut into blocks, and each row into pieces. If a row is one piece, one call of the
   kernel runs all its sweeps. Otherwise the pieces' states are merged pairwise, sweep by sweep.
   The pieces and that tree depend on shapes and strides alone, so any number of threads gives the
   same bits. */
#include <string.h>

#include "core/integers.h"
#include "core/watch.h"
#include "cpu/cpu.h"
#include "cpu/packing.h"
#include "cpu/pool.h"
#include "cpu/prefetch.h"
#include "cpu/row_layout.h"

/* Pieces are bounded so that the cache can hold one, and so that their sums stay accurate. */
#define LONGEST_KEPT_ROW 262144
#define MOST_ROWS_TOGETHER 16
#define FEWEST_WHOLE_ROWS 4
#define LONGEST_PACKED_PIECE 2048
#define LONGEST_PIECE_ACROSS 256
#define WIDEST_BLOCK 2048
#define NARROWEST_BLOCK 256
/* The states of shorter parts would take too long to pass between cores. */
#define SHORTEST_PART 128
#define ROWS_IN_A_RUN (SHORTEST_PART / 2)
#define COSTLIEST_LIGHT 12
#define PARTS_PER_THREAD 8
#define FEWEST_PIECES_WATCHED 64

typedef struct {
    const kk_tiler *tiler;
    bool is_along; /* the lanes lie along a row, not across rows */
    kk_grid blocks, pieces;
    const kk_axis *spread; /* the reduced axis, if a piece takes rows from all over it */
    int64_t state_bytes;
    int64_t run;         /* how many pieces are added to one state, as a leaf of the tree */
    int64_t last_pieces; /* how many the last sweep must visit */

    /* When threads share one block: each takes `span` pieces, a whole branch of the tree. */
    int64_t span, parts, sweep;
    char *shared;
} job;

typedef struct {
    const job *job;
    int64_t thread, rows;
    int64_t *offsets;
    char **states;
} block;

static void run_piece(const block *b, int64_t piece, int64_t sweep, bool adds) {
    const job *j = b->job;
    int64_t count = j->tiler->nest->operand_count, offsets[count], length[KK_BLOCKED_AXES];
    memcpy(offsets, b->offsets, sizeof offsets);
    if (j->spread) {
        for (int64_t i = 0; i < count; i++) offsets[i] += piece * j->spread->strides[i];
        length[0] = kk_ceil_div(j->spread->size - piece, j->pieces.count);
    } else {
        kk_grid_locate(&j->pieces, piece, count, offsets, length);
    }
    kk_tile_work work = {offsets,
                         j->is_along ? b->rows : length[0],
                         j->is_along ? length[0] : b->rows,
                         sweep,
                         piece == 0,
                         b->states,
                         adds};
    kk_run_tile(j->tiler, b->thread, &work);
}

static bool goes_on(const block *b) { return kk_goes_on(b->job->tiler->watched, b->thread); }

static void merge(const block *b, int64_t sweep, char *into, const char *from) {
    b->job->tiler->kernel->merge[kk_cpu.level](sweep, into, from, b->rows);
}

static int64_t levels_above(int64_t leaves) {
    return leaves > 1 ? 64 - __builtin_clzll((uint64_t)leaves - 1) : 0;
}

/* Leaves the total of some pieces in `state`. `spare` has room for a state on each level. */
static void reduce_pieces(const block *b, int64_t sweep, int64_t first, int64_t count, char *state,
                          char *spare) {
    if (count <= b->job->run) {
        b->states[sweep] = state;
        for (int64_t i = 0; i < count; i++) run_piece(b, first + i, sweep, i > 0);
        return;
    }
    if (count >= FEWEST_PIECES_WATCHED && !goes_on(b)) return;
    int64_t half = INT64_C(1) << (levels_above(count) - 1);
    reduce_pieces(b, sweep, first, half, state, spare);
    reduce_pieces(b, sweep, first + half, count - half, spare, spare + b->job->state_bytes);
    merge(b, sweep, state, spare);
}

static block locate_block(const job *j, int64_t index, int64_t thread, int64_t *offsets,
                          char **states) {
    int64_t count = j->tiler->nest->operand_count, rows[KK_BLOCKED_AXES];
    memset(offsets, 0, (size_t)count * sizeof *offsets);
    kk_grid_locate(&j->blocks, index, count, offsets, rows);
    return (block){j, thread, rows[0], offsets, states};
}

static char *spare_of(const job *j, int64_t thread) {
    return j->tiler->scratch + thread * j->tiler->thread_bytes + j->tiler->spare_offset;
}

static void run_block(const void *argument, int64_t index, int64_t thread) {
    const job *j = argument;
    int64_t sweeps = j->tiler->kernel->sweep_count, offsets[j->tiler->nest->operand_count];
    char *states[sweeps + 1];
    block b = locate_block(j, index, thread, offsets, states);
    if (j->pieces.count <= 1) return run_piece(&b, 0, KK_ALL_SWEEPS, false);
    for (int64_t sweep = 0; sweep < sweeps; sweep++) {
        char *total = spare_of(j, thread) + sweep * j->state_bytes;
        reduce_pieces(&b, sweep, 0, j->pieces.count, total, total + j->state_bytes);
        if (!goes_on(&b)) return;
        states[sweep] = total;
    }
    for (int64_t piece = 0; piece < j->last_pieces; piece++) run_piece(&b, piece, sweeps, false);
}

/* A sweep's total ends up in the state of its first part. */
static char *shared_state(const job *j, int64_t index, int64_t sweep, int64_t part) {
    int64_t states = index * j->tiler->kernel->sweep_count + sweep;
    return j->shared + (states * j->parts + part) * j->state_bytes;
}

static void run_part(const void *argument, int64_t task, int64_t thread) {
    const job *j = argument;
    int64_t index = task / j->parts, part = task % j->parts, first = part * j->span;
    int64_t offsets[j->tiler->nest->operand_count];
    char *states[j->sweep + 1];
    block b = locate_block(j, index, thread, offsets, states);
    for (int64_t sweep = 0; sweep < j->sweep; sweep++)
        states[sweep] = shared_state(j, index, sweep, 0);
    if (j->sweep < j->tiler->kernel->sweep_count)
        return reduce_pieces(&b, j->sweep, first, kk_min(j->span, j->pieces.count - first),
                             shared_state(j, index, j->sweep, part), spare_of(j, thread));
    for (int64_t piece = first; piece < kk_min(first + j->span, j->last_pieces); piece++)
        run_piece(&b, piece, j->sweep, false);
}

/* The top of the same tree that `reduce_pieces` builds. */
static void merge_parts(const job *j, int64_t index) {
    int64_t offsets[j->tiler->nest->operand_count];
    block b = locate_block(j, index, 0, offsets, NULL);
    for (int64_t step = 1; step < j->parts; step *= 2)
        for (int64_t part = 0; part + step < j->parts; part += 2 * step)
            merge(&b, j->sweep, shared_state(j, index, j->sweep, part),
                  shared_state(j, index, j->sweep, part + step));
}

static void run_shared(job *j) {
    const kk_tiler *tiler = j->tiler;
    int64_t tasks = j->blocks.count * j->parts;
    j->shared = tiler->scratch + tiler->threads * tiler->thread_bytes;
    for (j->sweep = 0; j->sweep < tiler->kernel->sweep_count; j->sweep++) {
        kk_parallel(tiler->watched, tiler->threads, tasks, run_part, j);
        for (int64_t index = 0; index < j->blocks.count; index++) merge_parts(j, index);
    }
    kk_parallel(tiler->watched, j->last_pieces > 1 ? tiler->threads : 1, tasks, run_part, j);
}

static int64_t piece_length(const kk_tiler *tiler, bool is_along) {
    const kk_axes *reduced = &tiler->nest->groups[KK_GROUP_REDUCED];
    int64_t length = kk_max(reduced->axes[0].size, 1);
    if (is_along) {
        /* A value that one sweep keeps for the next would be computed again for each piece. */
        bool keeps = tiler->layout->cache_bytes && tiler->rows->size >= FEWEST_WHOLE_ROWS &&
                     !tiler->packed_bytes;
        if (length <= (keeps ? LONGEST_KEPT_ROW : KK_LONGEST_PIECE_ALONG)) return length;
        if (tiler->packed_bytes) return LONGEST_PACKED_PIECE;
        /* A piece's fixed cost shows beside a light sweep of wide vectors. Twice the length gives
           each lane as many terms as with AVX2, but would overflow the counters of a search. */
        bool is_light = kk_cpu.level >= KK_WIDE_LEVEL && kk_passes_over_rows(tiler) == 1 &&
                        tiler->kernel->cost <= COSTLIEST_LIGHT && !kk_has_positions(tiler);
        return kk_min(length, KK_LONGEST_PIECE_ALONG << is_light);
    }
    if (reduced->rank == 1 && length <= KK_LONGEST_WHOLE_ACROSS) return length;
    int64_t fitting = kk_max(KK_LONGEST_PIECE_ALONG / 4 / tiler->lanes->size, KK_WIDE_PIECE_ROWS);
    return kk_min(length, kk_min(fitting, LONGEST_PIECE_ACROSS));
}

/* Long runs of memory are best, but when rows are few the threads must share their columns. */
static int64_t block_width(const kk_tiler *tiler) {
    int64_t parts = kk_ceil_div(tiler->nest->groups[KK_GROUP_REDUCED].count, SHORTEST_PART);
    int64_t width = kk_ceil_div(tiler->lanes->size, kk_ceil_div(tiler->threads, parts));
    return kk_min(kk_max(width, NARROWEST_BLOCK), WIDEST_BLOCK);
}

/* A second pass over a block should find it in the cache. */
static int64_t rows_together(const kk_tiler *tiler) {
    int64_t row_bytes = tiler->bytes_moved / tiler->nest->groups[KK_GROUP_PARALLEL].count + 1;
    int64_t fitting = kk_cpu.last_cache_bytes / 4 / tiler->threads / row_bytes;
    bool is_worth_it = kk_passes_over_rows(tiler) > 1 && !tiler->packed_bytes &&
                       row_bytes < kk_cpu.last_cache_bytes / tiler->threads;
    return is_worth_it ? kk_max(1, kk_min(fitting, MOST_ROWS_TOGETHER)) : MOST_ROWS_TOGETHER;
}

/* Down wide columns, the rows of a piece are read side by side. If they are far apart, the next
   piece goes on where each of them ended, and memory delivers such long streams fastest. */
static bool wants_spread_pieces(const kk_tiler *tiler, const job *j) {
    return !j->is_along && !tiler->packed_bytes &&
           tiler->nest->groups[KK_GROUP_REDUCED].rank == 1 && j->pieces.count > 1 &&
           j->pieces.block[0] == KK_WIDE_PIECE_ROWS;
}

void kk_run_reduction(kk_call *call, kk_tiler *tiler) {
    const kk_kernel *kernel = tiler->kernel;
    const kk_axes *parallel = &tiler->nest->groups[KK_GROUP_PARALLEL];
    kk_choose_row_layout(tiler);
    job j = {.tiler = tiler, .is_along = tiler->layout->lanes == KK_GROUP_REDUCED};
    int64_t length = piece_length(tiler, j.is_along);
    j.pieces = kk_grid_of(&tiler->nest->groups[KK_GROUP_REDUCED], length, 1, 1);
    j.run = j.is_along ? 1 : INT64_C(1) << levels_above(ROWS_IN_A_RUN / length);
    bool is_whole = j.pieces.count <= 1;

    int64_t rows = kk_ceil_div(kk_tile_elements(tiler, kk_cpu.first_cache_bytes / 2), length);
    if (!is_whole) rows = j.is_along ? kk_min(rows, rows_together(tiler)) : block_width(tiler);
    if (!j.is_along) rows = kk_round_up(rows, KK_MAX_LANES);
    /* An odd distance keeps rows that go abreast out of each other's sets of the cache. */
    int64_t abreast = tiler->layout->rows;
    if (abreast > 1) rows = (kk_ceil_div(rows, abreast) | 1) * abreast;
    if (j.is_along && tiler->packed_bytes) rows = kk_round_up(rows, kk_usual_lanes());
    rows = kk_min(rows, parallel->axes[0].size);
    j.blocks = kk_grid_of(parallel, rows, 1, 1);
    j.blocks.goes_down = kk_packs_repeat_along(tiler, &parallel->axes[1]);
    tiler->next_tile = kk_grid_advance(is_whole ? &j.blocks : &j.pieces);
    tiler->soon = kk_prefetch_for_rows(tiler, length, is_whole);

    int64_t strides[tiler->nest->operand_count];
    kk_axis far_apart = {length, strides};
    if (wants_spread_pieces(tiler, &j)) {
        j.spread = tiler->rows, tiler->rows = &far_apart;
        for (int64_t i = 0; i < tiler->nest->operand_count; i++)
            strides[i] = j.spread->strides[i] * j.pieces.count;
        tiler->soon.steps = 0;
    }

    int64_t spare = 0, shared = 0, wanted_tasks = tiler->threads * PARTS_PER_THREAD;
    if (!is_whole) {
        j.last_pieces = kk_writes_whole_rows(tiler) ? j.pieces.count : 1;
        j.state_bytes = kk_round_up(rows, KK_MAX_LANES) * kk_max(kernel->state_bytes, 1);
        spare = (kernel->sweep_count + levels_above(j.pieces.count)) * j.state_bytes;
    }
    if (!is_whole && tiler->threads > 1 && j.blocks.count < wanted_tasks) {
        int64_t span = j.pieces.count / kk_ceil_div(wanted_tasks, j.blocks.count);
        j.span = INT64_C(1) << levels_above(kk_max(span, SHORTEST_PART / length));
        j.parts = kk_ceil_div(j.pieces.count, j.span);
        shared = j.blocks.count * kernel->sweep_count * j.parts * j.state_bytes;
    }
    int64_t cache = tiler->layout->cache_bytes *
                    (j.is_along ? kk_round_up(length, KK_MAX_LANES) + KK_MAX_LANES : length);
    if (!kk_tiler_reserve(call, tiler, j.is_along ? rows : length, j.is_along ? length : rows,
                          cache, spare, shared))
        return;
    if (j.parts > 1)
        run_shared(&j);
    else
        kk_parallel(tiler->watched, tiler->threads, j.blocks.count, run_block, &j);
}
