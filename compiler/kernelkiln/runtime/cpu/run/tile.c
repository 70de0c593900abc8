#include "cpu/run/tile.h"

#include "cpu/plan/prefetch.h"
#include "cpu/run/packing.h"
#include "cpu/run/streaming.h"

void kk_run_tile(const kk_run *run, int64_t thread, const kk_tile_work *work) {
    const kk_tile_plan *plan = run->plan;
    int64_t count = plan->nest->operand_count;
    char *own = kk_thread_scratch(run, thread);
    kk_tile_operand operands[count];
    for (int64_t i = 0; i < count; i++) {
        kk_window window = kk_tile_window(plan, work, i);
        operands[i] = (kk_tile_operand){window.data, window.pitch, window.step, 0};
    }
    if (plan->packed_ahead.steps || plan->unpacked_ahead.steps)
        for (int64_t i = 0; i < count; i++) operands[i].ahead = kk_bytes_ahead(plan, i);
    if (plan->packed_bytes) kk_pack_tile(plan, work, own, operands);
    kk_tile tile = {
        .rows = plan->is_flat ? 1 : work->rows,
        .width = plan->is_flat ? work->rows * work->width : work->width,
        .sweep = work->sweep,
        .first = !work->piece,
        .last = kk_is_last_piece(plan, work),
        .adds = work->adds,
        .may_repeat = !plan->is_in_place && !work->adds,
        .states = work->states,
        .cache = own ? own + plan->cache_offset : NULL,
        .carries = own ? own + plan->carries_offset : NULL,
        .scalars = run->scalars,
        .operands = operands,
    };
    if (plan->streamed_stripes)
        kk_run_streaming(plan, &tile, operands);
    else
        plan->layout->functions[plan->machine->level](&tile);
    if (plan->packed_bytes) kk_unpack_tile(plan, work, own);
}
