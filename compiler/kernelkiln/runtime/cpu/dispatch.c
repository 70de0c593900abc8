/* Where a program's work on the CPU arrives. Each piece of it is planned, and then run. */
#include "core/call.h"
#include "core/watch.h"
#include "cpu/machine.h"
#include "cpu/plan/kernel.h"
#include "cpu/plan/product.h"
#include "cpu/run/kernel.h"
#include "cpu/run/product.h"

/* Gives the call if the work must be able to end early, and else null. */
static kk_call *begin_large_work(kk_call *call, double work) {
    if (call->before_long_work) call->before_long_work(call);
    return kk_call_to_watch(call, work);
}

void ral_run_tiles_cpu(kk_call *call, const kk_kernel *kernel, const kk_nest *nest,
                       const int64_t *scalars) {
    if (call->status) return;
    const kk_machine *machine = &kk_cpu.machine;
    kk_demand demand = {kk_kernel_work(kernel, nest, scalars), call->context->threads, false};
    if (!demand.work) return;
    if (kk_is_large_work(machine, demand.work))
        demand.is_watched = begin_large_work(call, (double)demand.work);
    int64_t storage[kk_plan_storage_words(nest)];
    kk_tile_plan plan;
    kk_plan_kernel(&plan, kernel, nest, machine, &demand, storage);
    kk_run_kernel(call, &plan, scalars);
}

static void multiply(kk_call *call, const kk_matmul *work, const kk_nest *batch, int64_t size) {
    if (call->status || !batch->groups[KK_GROUP_PARALLEL].count || !work->m || !work->n) return;
    kk_window storage[batch->operand_count];
    kk_product_plan plan;
    kk_plan_product(&plan, work, batch, size, &kk_cpu.machine, call->context->threads, storage);
    kk_run_product(call, &plan, plan.is_large ? begin_large_work(call, plan.slots) : NULL);
}

void ral_matmul_f32_cpu(kk_call *call, const kk_matmul *work, const kk_nest *batch) {
    multiply(call, work, batch, sizeof(float));
}

void ral_matmul_f64_cpu(kk_call *call, const kk_matmul *work, const kk_nest *batch) {
    multiply(call, work, batch, sizeof(double));
}

void ral_matmul_i32_cpu(kk_call *call, const kk_matmul *work, const kk_nest *batch) {
    multiply(call, work, batch, sizeof(int32_t));
}

void ral_matmul_i64_cpu(kk_call *call, const kk_matmul *work, const kk_nest *batch) {
    multiply(call, work, batch, sizeof(int64_t));
}
