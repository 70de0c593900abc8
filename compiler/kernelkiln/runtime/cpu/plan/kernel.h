/* Plans one dispatch of a CPU kernel.

   Like all of plan/, this is pure: it reads only its arguments, and not the arrays' elements; it
   writes only the plan and its storage; and it allocates and runs nothing. */
#pragma once

#include "cpu/plan/tile_plan.h"

/* What a plan must know besides the kernel, the nest and the machine. */
typedef struct {
    int64_t work;       /* as `kk_kernel_work` gives it; not 0 */
    int64_t thread_cap; /* the caller's, or 0 for none */
    bool is_watched;    /* the dispatch must be able to end early */
} kk_demand;

/* Whether a result has an element for each row, even if the rows are empty. */
static inline bool kk_writes_for_empty_rows(const kk_kernel *kernel, const kk_nest *nest) {
    for (int64_t i = nest->operand_count; i-- && kernel->operands[i].access == KK_ACCESS_WRITE;)
        if (!(kernel->operands[i].span & KK_SPAN_REDUCED)) return true;
    return false;
}

/* In simple instructions. */
static inline int64_t kk_kernel_work(const kk_kernel *kernel, const kk_nest *nest,
                                     const int64_t *scalars) {
    if (kernel->has_rows && !nest->groups[KK_GROUP_REDUCED].count &&
        (kernel->recurs || !kk_writes_for_empty_rows(kernel, nest)))
        return 0;
    int64_t work;
    if (__builtin_mul_overflow(kk_element_count(nest), kernel->cost + 1, &work)) work = INT64_MAX;
    if (kernel->steps_at >= 0 && __builtin_mul_overflow(work, scalars[kernel->steps_at], &work))
        work = INT64_MAX;
    return work;
}

/* Whether the work is worth more thought: about threads, prefetching and streaming. */
static inline bool kk_is_large_work(const kk_machine *machine, int64_t work) {
    return work >= machine->tuning->work_per_thread;
}

/* `storage` has `kk_plan_storage_words` words, and lasts as long as the plan. */
void kk_plan_kernel(kk_tile_plan *plan, const kk_kernel *kernel, const kk_nest *nest,
                    const kk_machine *machine, const kk_demand *demand, int64_t *storage);
