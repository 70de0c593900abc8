/* How one dispatch of a CPU kernel is covered with tiles, and what all planners of that share.

   A tile is the work of one call of the generated code: some rows, with the vector lanes along
   their width. A plan is a plain value. It points only to what it was made from, and into the
   storage that its maker was given. */
#pragma once

#include "cpu/machine.h"
#include "cpu/plan/grid.h"

/* Where an array goes in scratch memory. Interleaved arrays, such as the red, green and blue of an
   image, are copied together as a bundle, which its first array describes. */
typedef struct {
    bool is_packed;
    int64_t first, channel; /* the first array of its bundle, and its own place in that */
    int64_t channels;       /* in the bundle that it is first of, or 0 */
    int64_t before,
        in_all;     /* an array may take several bundles: the channels of earlier ones, of all */
    int64_t offset; /* within a thread's own part of the scratch memory */
    int64_t plane, pitch; /* bytes to the next channel, and to the next row */
} kk_pack;

/* How the rows of a reduction are cut into pieces. Each sweep leaves a state for a piece, such as
   its sum, and a binary tree merges those. `grid`, `spread` and `per_leaf` fix the bits. */
typedef struct {
    kk_grid grid;
    const kk_axis *spread; /* if not null, piece i has every `grid.count`th step of this, from i */
    int64_t per_leaf;      /* so many pieces are added to one state, as a leaf of the tree */
    int64_t in_last_sweep; /* how many the sweep that writes the results must visit */
    int64_t state_bytes;   /* for all the rows of a block */
    int64_t layer_bytes;   /* the part of that for one tile */
    /* If `parts` is over 1, threads share each block. A part is a whole branch of the tree. */
    int64_t parts, per_part;
    bool turns_back; /* odd sweeps take the parts backward, to start on what the last cache holds */
} kk_pieces;

typedef struct {
    const kk_kernel *kernel;
    const kk_machine *machine;
    const kk_nest *nest; /* with its axes in the order of the plan */

    int64_t threads;
    int64_t bytes_moved;   /* by the whole dispatch; 0 if it is small */
    int64_t bytes_fetched; /* that, or what it reads in all the strips that it runs in */
    bool is_watched;       /* it may be ended early, between tiles */
    bool is_in_place;      /* a result is also an argument */
    bool is_flat;          /* a tile's rows are laid end to end, and run as one */

    const kk_layout *layout;
    const kk_axis *lanes, *rows; /* the two axes of a tile */
    kk_grid blocks;              /* of the parallel axes */
    kk_pieces pieces;            /* of the reduced ones, if the kernel has any */

    kk_pack *packs;         /* by operand; the plan's storage starts here */
    int64_t packed_bytes;   /* of an element, summed over the packed arrays */
    int64_t repeated_bytes; /* the part of that which is the same in each row of a tile */

    kk_distance packed_ahead, unpacked_ahead; /* what the kernel prefetches of each kind of array */
    int64_t streamed_stripes;                 /* of each KK_STRIPES of the results */

    /* Each thread has `thread_bytes` of the scratch memory: its packs, then the values that a sweep
       leaves to a later one, then its states, then what its scans carry. The states that threads
       share come after them all. */
    int64_t scratch_bytes, thread_bytes, cache_offset, states_offset, carries_offset;
} kk_tile_plan;

/* What a plan's storage has after its packs. Then come the axes of `nest`, and the strides of
   `spread_rows`. */
typedef struct {
    kk_nest nest;
    kk_axis spread_rows;
} kk_plan_spare;

static inline int64_t kk_axes_to_store(const kk_nest *nest) {
    return nest->groups[KK_GROUP_PARALLEL].rank + nest->groups[KK_GROUP_REDUCED].rank + 2;
}

/* How much storage the plan for a nest needs. */
static inline size_t kk_plan_storage_words(const kk_nest *nest) {
    size_t bytes = (size_t)nest->operand_count * (sizeof(kk_pack) + sizeof(int64_t)) +
                   sizeof(kk_plan_spare) + (size_t)kk_axes_to_store(nest) * sizeof(kk_axis);
    return bytes / sizeof(int64_t);
}

/* Moves an axis of a group inward. It replaces `plan->nest` with a copy, so pointers to axes must
   be taken anew. */
void kk_move_axis(kk_tile_plan *plan, int64_t group, int64_t from, int64_t to);
/* Puts the rows of a tile so many steps of their axis apart. */
void kk_spread_rows(kk_tile_plan *plan, int64_t count, int64_t steps);

static inline int64_t kk_element_count(const kk_nest *nest) {
    int64_t rows = nest->groups[KK_GROUP_PARALLEL].count, count;
    int64_t length = nest->groups[KK_GROUP_REDUCED].count;
    return __builtin_mul_overflow(rows, length ? length : 1, &count) ? INT64_MAX : count;
}

/* Among how many interleaved arrays the kernel finds this one, and which of them it is. */
static inline kk_channel kk_channel_of(const kk_tile_plan *plan, int64_t i) {
    return plan->layout->channels ? plan->layout->channels[i] : (kk_channel){1, 0, i};
}

/* Whether the kernel takes this array with its elements adjacent along a row, across the lanes. */
static inline bool kk_is_transposed(const kk_tile_plan *plan, int64_t i) {
    return plan->layout->transposed && plan->layout->transposed[i];
}

/* Whether it is the plan of a reduction. */
static inline bool kk_has_pieces(const kk_tile_plan *plan) { return plan->pieces.grid.group; }

/* For a reduction: whether the lanes lie along a row, and not across rows. */
static inline bool kk_is_along(const kk_tile_plan *plan) {
    return plan->layout->lanes == KK_GROUP_REDUCED;
}

/* Whether the arrays lie by turns in memory, as a layout with channels takes them to. */
bool kk_are_interleaved(const kk_tile_plan *plan, const kk_axis *axis);

/* Whether what the layout takes for granted holds, with the lanes along `axis`. */
static inline bool kk_layout_suits(const kk_tile_plan *plan, const kk_axis *axis) {
    for (int64_t i = 0; i < plan->nest->operand_count; i++)
        if (plan->layout->uniform[i] && axis->strides[i]) return false;
    return !plan->layout->channels || kk_are_interleaved(plan, axis);
}

/* Whether a result of a reduction has an element for each of a row's, as softmax's has. */
static inline bool kk_writes_whole_rows(const kk_tile_plan *plan) {
    for (int64_t i = 0; i < plan->nest->operand_count; i++) {
        const kk_kernel_operand *operand = &plan->kernel->operands[i];
        if (operand->access == KK_ACCESS_WRITE && operand->span & KK_SPAN_REDUCED) return true;
    }
    return false;
}

/* Whether the sweep after the reductions goes through the rows. */
static inline bool kk_has_last_pass(const kk_tile_plan *plan) {
    return plan->kernel->recurs || kk_writes_whole_rows(plan);
}

static inline int64_t kk_passes_over_rows(const kk_tile_plan *plan) {
    return plan->kernel->sweep_count + kk_has_last_pass(plan);
}

/* Whether the kernel uses the index of an element, as argmax does. */
bool kk_has_positions(const kk_tile_plan *plan);
/* Elements in a tile, so that its packs fit in `room` bytes and the threads share evenly. */
int64_t kk_tile_elements(const kk_tile_plan *plan, int64_t room);
