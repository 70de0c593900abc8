#include "cpu/plan/kernel.h"

#include "core/integers.h"
#include "cpu/plan/elementwise.h"
#include "cpu/plan/procedure.h"
#include "cpu/plan/reduction.h"
#include "cpu/plan/streaming.h"

/* The results are the last operands. */
static bool is_in_place(const kk_kernel *kernel, const kk_nest *nest) {
    for (int64_t i = nest->operand_count; i-- && kernel->operands[i].access == KK_ACCESS_WRITE;)
        for (int64_t j = 0; j < i; j++)
            if (nest->data[j] == nest->data[i]) return true;
    return false;
}

static int64_t bytes_of(const kk_tile_plan *plan, int64_t i) {
    int64_t bytes = plan->kernel->operands[i].size;
    for (const kk_axes *group = plan->nest->groups; group < plan->nest->groups + 2; group++)
        for (const kk_axis *axis = group->axes; axis < group->axes + group->rank; axis++)
            if (axis->strides[i] && __builtin_mul_overflow(bytes, axis->size, &bytes))
                return INT64_MAX;
    return bytes;
}

static int64_t bytes_with(const kk_tile_plan *plan, int64_t access) {
    int64_t bytes = 0;
    for (int64_t i = 0; i < plan->nest->operand_count; i++)
        if (plan->kernel->operands[i].access == access)
            bytes = kk_saturated_sum(bytes, bytes_of(plan, i));
    return bytes;
}

/* Out of line, so that a small call does not save the registers that this needs. */
__attribute__((noinline)) static void plan_large_work(kk_tile_plan *plan, const kk_demand *demand) {
    plan->threads = kk_min(kk_threads_within(plan->machine, demand->thread_cap),
                           demand->work / plan->machine->tuning->work_per_thread);
    plan->is_watched = demand->is_watched;
    int64_t written = bytes_with(plan, KK_ACCESS_WRITE);
    plan->bytes_moved = kk_saturated_sum(bytes_with(plan, KK_ACCESS_READ), written);
    kk_plan_streaming(plan, written, plan->bytes_moved - written);
}

void kk_plan_kernel(kk_tile_plan *plan, const kk_kernel *kernel, const kk_nest *nest,
                    const kk_machine *machine, const kk_demand *demand, int64_t *storage) {
    *plan = (kk_tile_plan){
        .kernel = kernel,
        .machine = machine,
        .nest = nest,
        .threads = 1,
        .is_in_place = is_in_place(kernel, nest),
        .packs = (kk_pack *)storage,
    };
    if (kk_is_large_work(machine, demand->work)) plan_large_work(plan, demand);
    plan->bytes_fetched = kk_max(plan->bytes_moved, nest->whole_read);
    /* The other dispatches of the strip read about as much as this one writes. */
    if (nest->whole_written) kk_plan_streaming(plan, nest->whole_written, nest->whole_written);
    if (kernel->steps_at >= 0)
        kk_plan_procedure(plan);
    else if (kernel->has_rows)
        kk_plan_reduction(plan);
    else
        kk_plan_elementwise(plan);
}
