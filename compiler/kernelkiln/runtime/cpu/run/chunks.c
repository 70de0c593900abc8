/* What a native program asks of the CPU: which of its copies runs, and threads for its loops. */
#include <stdatomic.h>
#include <string.h>

#include "core/integers.h"
#include "core/memory.h"
#include "core/status.h"
#include "cpu/listener.h"
#include "cpu/machine.h"
#include "cpu/pool.h"

int64_t ral_cpu_level_cpu(kk_call *call) {
    const kk_listener *listener = kk_find_listener();
    if (!listener || listener->runs) return kk_cpu.machine.level;
    kk_fail(call, KK_BAD_ARGUMENT,
            "%s computes in loops of its own, so its plans are known only by running it",
            call->variant->name);
    return -1;
}

int64_t ral_least_shared_work_cpu(kk_call *call, int64_t has_results) {
    const kk_machine *machine = &kk_cpu.machine;
    if (has_results) return 2 * machine->order->chunk_work;
    bool is_alone = kk_threads_within(machine, call->context->threads) == 1;
    return is_alone ? INT64_MAX : 2 * machine->tuning->work_per_thread;
}

typedef struct {
    const kk_chunked_loop *loop;
    uint64_t length; /* of each chunk but the last */
    int64_t count;
    kk_call *call;
    kk_context context; /* of a chunk: one thread, and an allocator that any thread may use */

    _Atomic int64_t lowest_failed; /* `count` if none has */
    atomic_flag is_locked;
    kk_status status;
    kk_raised raised;
    char message[KK_MESSAGE_BYTES];
} job;

/* A chunk has a call of its own, so that it can allocate, dispatch and fail on any thread. */
typedef struct {
    kk_call call;
    job *whole;
    int64_t number, thread;
} chunk_call;

static bool is_wanted(job *whole, int64_t number) {
    return number < atomic_load_explicit(&whole->lowest_failed, memory_order_relaxed) &&
           !__atomic_load_n(&whole->call->status, __ATOMIC_RELAXED);
}

static void look_at_the_whole(kk_call *call) {
    chunk_call *own = (chunk_call *)call;
    kk_call *whole = own->whole->call;
    if (!own->thread && whole->between_steps && !whole->status) whole->between_steps(whole);
    if (!is_wanted(own->whole, own->number)) kk_fail(call, KK_INTERRUPTED, "the loop has ended");
}

static void note_failure(job *whole, const chunk_call *own) {
    while (atomic_flag_test_and_set(&whole->is_locked)) continue;
    if (is_wanted(whole, own->number)) {
        atomic_store(&whole->lowest_failed, own->number);
        whole->status = own->call.status, whole->raised = own->call.raised;
        memcpy(whole->message, own->call.message, sizeof whole->message);
    }
    atomic_flag_clear(&whole->is_locked);
}

static void run_chunk(const void *untyped, int64_t number, int64_t thread) {
    job *whole = (job *)untyped;
    if (!is_wanted(whole, number)) return;
    chunk_call own;
    own.whole = whole, own.number = number, own.thread = thread;
    kk_call *call = &own.call;
    memset(call, 0, offsetof(kk_call, message));
    call->variant = whole->call->variant, call->context = &whole->context;
    call->arguments = whole->call->arguments, call->results = whole->call->results;
    call->between_steps = look_at_the_whole;

    const kk_chunked_loop *loop = whole->loop;
    uint64_t low = (uint64_t)loop->start + (uint64_t)number * whole->length;
    int64_t high = number + 1 < whole->count ? (int64_t)(low + whole->length) : loop->stop;
    char *partials = loop->partials ? loop->partials + number * loop->partial_bytes : NULL;
    loop->run(call, loop->captured, (int64_t)low, high, partials);
    if (call->status) note_failure(whole, &own);
    kk_call_free_all(call);
}

int64_t ral_run_chunks_cpu(kk_call *call, const kk_chunked_loop *loop) {
    if (call->status || loop->stop <= loop->start) return 0;
    const kk_machine *machine = &kk_cpu.machine;
    const kk_tuning *tuning = machine->tuning;
    uint64_t turns = (uint64_t)loop->stop - (uint64_t)loop->start;
    int64_t work;
    if (__builtin_mul_overflow(turns, kk_max(loop->cost, 1), &work)) work = INT64_MAX;
    int64_t threads = kk_min(kk_threads_within(machine, call->context->threads),
                             kk_max(1, work / tuning->work_per_thread));
    int64_t wanted =
        loop->partial_bytes
            ? kk_min(work / machine->order->chunk_work, KK_MOST_ORDERED_CHUNKS)
            : kk_min(work / tuning->least_chunk_work, threads * tuning->chunks_per_thread);
    uint64_t multiples = (turns - 1) / (uint64_t)loop->multiple + 1;
    uint64_t length =
        ((multiples - 1) / (uint64_t)kk_max(wanted, 2) + 1) * (uint64_t)loop->multiple;

    job whole;
    whole.loop = loop, whole.length = length, whole.count = (int64_t)((turns - 1) / length + 1);
    whole.call = call, whole.context = (kk_context){.device = KK_DEVICE_CPU, .threads = 1};
    atomic_init(&whole.lowest_failed, whole.count);
    atomic_flag_clear(&whole.is_locked);
    if (call->before_long_work) call->before_long_work(call);
    /* The estimate of the work may be far too low, so the caller always looks for Ctrl-C. */
    kk_parallel(call->between_steps ? call : NULL, threads, whole.count, run_chunk, &whole);
    if (whole.lowest_failed < whole.count && !call->status) {
        kk_fail(call, whole.status, "%s", whole.message);
        call->raised = whole.raised;
    }
    return call->status ? 0 : whole.count;
}
