/* Runs a grid. Each thread is a fiber that runs until it needs other threads, or ends.

   A wave runs as far ahead of the others as the barriers let it. */
#include "driver.h"

#include <stdarg.h>
#include <sys/mman.h>

#include "fibers.h"

enum { STACK_BYTES = 1 << 20, GUARD_BYTES = 1 << 16 };
/* The threads and accesses that take about as long as optimising a kernel does. */
enum { HOT_STEPS = 4 << 20 };
enum { NO_SUCH_LANE = 0x7fff7fff };

typedef enum { AT_END, AT_BARRIER, AT_SHUFFLE, AT_MATRIX_INSTRUCTION } stop;

typedef struct {
    void *stack;
    uint32_t id[3];
    stop stop;
    int line;
    uint32_t offered, source_lane, received;
} fiber;

struct running running;

static fiber fibers[MAX_THREADS];
static fragments *offered_fragments[MAX_THREADS];
static char *stacks;
static void *scheduler;
static const launch *current;
static uint32_t block[3];
static int thread_count, wave_size;
static bool has_failed;

static void fail_with(int status, int line, int thread, const char *message) {
    const kernel *k = running.kernel;
    has_failed = true;
    fault(k->context, status, "%s, in thread %d of block %u of %s (%s:%d)", message, thread,
          block[0], k->name, k->file, k->first_line + line);
}

static void yield(stop stop, int line) {
    fiber *self = &fibers[running.thread];
    self->stop = stop;
    self->line = line;
    switch_stack(&self->stack, scheduler);
}

void stop_kernel(int status, int line, const char *format, ...) {
    char message[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fail_with(status, line, running.thread, message);
    yield(AT_END, 0);
    __builtin_unreachable();
}

static void barrier(int line) { yield(AT_BARRIER, line); }

static uint32_t shuffle(uint32_t value, uint32_t source_lane, uint32_t mask, int line) {
    fiber *self = &fibers[running.thread];
    if (mask != UINT32_MAX)
        stop_kernel(NOT_SUPPORTED, line, "a shuffle of part of a wave is not simulated");
    self->offered = value;
    self->source_lane = source_lane;
    yield(AT_SHUFFLE, line);
    return self->received;
}

static void matrix_instruction(fragments *own, int line) {
    offered_fragments[running.thread] = own;
    running.kernel->steps++;
    yield(AT_MATRIX_INSTRUCTION, line);
}

static void bad_division(int line) {
    stop_kernel(LAUNCH_FAILED, line, "integer division by zero, or one that overflows");
}

const services kernel_services = {
    checked_access,
    barrier,
    shuffle,
    bad_division,
    declare_array,
    matrix_instruction,
    start_copy,
    commit_copies,
    wait_for_copies,
    start_group_product,
    commit_group_products,
    wait_for_group_products,
    show_copies,
};

static void become(int thread) {
    registers *r = running.kernel->registers;
    running.thread = thread;
    memcpy(r->thread, fibers[thread].id, sizeof r->thread);
    r->lane = thread & (wave_size - 1);
}

static void run_one_thread(void) {
    running.kernel->entry(current->arguments);
    check_copies_landed();
    yield(AT_END, 0);
}

static void run_each_thread(void) {
    for (int thread = 0; thread < thread_count; thread++) {
        become(thread);
        running.kernel->entry(current->arguments);
        check_copies_landed();
    }
    yield(AT_END, 0);
}

static bool make_stacks(int count) {
    static int usable;
    if (!stacks) {
        void *mapped = mmap(NULL, (size_t)MAX_THREADS * STACK_BYTES, PROT_NONE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (mapped == MAP_FAILED) return false;
        stacks = mapped;
    }
    for (; usable < count; usable++)
        if (mprotect(stacks + (size_t)usable * STACK_BYTES + GUARD_BYTES, STACK_BYTES - GUARD_BYTES,
                     PROT_READ | PROT_WRITE))
            return false;
    return true;
}

static void prepare(int thread, void (*function)(void)) {
    /* Staggered, or the tops of all the stacks would compete for the same cache sets. */
    char *top = stacks + (size_t)(thread + 1) * STACK_BYTES - thread % 128 * 448;
    fibers[thread].stack = prepare_stack(top, function);
}

static void resume(int thread) {
    become(thread);
    switch_stack(&scheduler, fibers[thread].stack);
}

static bool stopped_together(int first, int other) {
    static const char *const names[] = {"end", "barrier", "shuffle", "matrix instruction"};
    const fiber *a = &fibers[first], *b = &fibers[other];
    if (a->stop == b->stop && a->line == b->line) return true;
    bool is_first = a->stop >= b->stop;
    const fiber *waiting = is_first ? a : b, *absent = is_first ? b : a;
    char message[MESSAGE_BYTES], elsewhere[32] = "has ended";
    if (absent->stop != AT_END)
        sprintf(elsewhere, "waits at line %d", running.kernel->first_line + absent->line);
    sprintf(message, "divergent %s: thread %d %s", names[waiting->stop], is_first ? other : first,
            elsewhere);
    fail_with(LAUNCH_FAILED, waiting->line, is_first ? first : other, message);
    return false;
}

/* Up to the next barrier, or the end. */
static bool run_wave(int first) {
    int lanes = thread_count - first < wave_size ? thread_count - first : wave_size;
    for (fiber *wave = &fibers[first];;) {
        for (int thread = first; thread < first + lanes; thread++) {
            resume(thread);
            if (has_failed || !stopped_together(first, thread)) return false;
        }
        if (wave->stop == AT_MATRIX_INSTRUCTION) {
            const char *problem = run_matrix_instruction(&offered_fragments[first], lanes);
            if (problem) return fail_with(LAUNCH_FAILED, wave->line, first, problem), false;
            continue;
        }
        if (wave->stop != AT_SHUFFLE) return true;
        for (int lane = 0; lane < lanes; lane++) {
            int source = wave[lane].source_lane & (wave_size - 1);
            wave[lane].received = source < lanes ? wave[source].offered : NO_SUCH_LANE;
        }
    }
}

static void run_block(void) {
    registers *r = running.kernel->registers;
    memcpy(r->block, block, sizeof block);
    memcpy(r->block_size, current->block_size, sizeof r->block_size);
    memcpy(r->grid_size, current->grid_size, sizeof r->grid_size);
    reset_shared_memory();
    if (!running.kernel->is_cooperative) {
        prepare(0, run_each_thread);
        return resume(0);
    }
    for (int thread = 0; thread < thread_count; thread++) prepare(thread, run_one_thread);
    do {
        for (int first = 0; first < thread_count; first += wave_size)
            if (!run_wave(first) || !stopped_together(0, first)) return;
        pass_barrier();
    } while (fibers[0].stop != AT_END);
}

static void split(uint32_t *id, uint64_t number, const uint32_t *sizes) {
    for (int axis = 0; axis < 3; number /= sizes[axis++]) id[axis] = number % sizes[axis];
}

static uint64_t product(const uint32_t *sizes) { return (uint64_t)sizes[0] * sizes[1] * sizes[2]; }

static bool run_numbered_block(uint64_t number) {
    kernel *kernel = running.kernel;
    kernel->steps += thread_count;
    if (kernel->steps > HOT_STEPS && !kernel->is_optimised) {
        kernel->is_optimised = true;
        compile_kernel(kernel, true); /* If this fails, the slower code stays. */
    }
    split(block, number, current->grid_size);
    run_block();
    return !has_failed;
}

void run_grid(context *context, void *data) {
    current = data;
    kernel *kernel = running.kernel = current->kernel;
    thread_count = product(current->block_size);
    wave_size = devices[context->device].wave_size;
    has_failed = false;
    forget_copies(thread_count);
    forget_group_products(thread_count);
    if (!make_stacks(thread_count))
        return fault(context, LAUNCH_OUT_OF_RESOURCES, "the host has no room for thread stacks");
    for (int thread = 0; thread < thread_count; thread++)
        split(fibers[thread].id, thread, current->block_size);
    uint64_t mode = exchange_float_mode(kernel->flushes_denormals ? FLUSHING_MODE : IEEE_MODE);
    uint64_t blocks = product(current->grid_size);
    if (survey_log >= 0)
        survey_grid(blocks, thread_count, run_numbered_block);
    else /* Backwards, since no kernel may count on the order of its blocks. */
        while (blocks-- && run_numbered_block(blocks)) {}
    exchange_float_mode(mode);
}
