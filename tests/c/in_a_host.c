/* What an application may do to a library that it is linked to. The argument names one case. */
#include "hard_use.h"

#include <fenv.h>
#include <limits.h>
#include <malloc.h>
#include <math.h>
#include <signal.h>
#include <sys/mman.h>

/* The results of a row kernel, a product, a sort, and a kernel with temporary arrays. */
typedef struct {
    float softmax[ELEMENTS], product[ROWS * 40], centred[ELEMENTS], least;
    int16_t sorted[20 * 100];
} results;

static results *compute(const float *x) {
    results *own = calloc(1, sizeof *own);
    REQUIRE(!hard_softmax(NULL, x, own->softmax, ROWS, COLUMNS));
    REQUIRE(!hard_dense_f32(NULL, x, x, x, own->product, 1, ROWS, COLUMNS, 40));
    REQUIRE(!hard_centre(NULL, x, own->centred, &own->least, ROWS, COLUMNS));
    REQUIRE(!hard_sort(NULL, (const int16_t *)x, own->sorted, 20, 100));
    return own;
}

typedef struct {
    float *x;
    results *expected;
} problem;

static problem new_problem(int seed) {
    float *x = new_matrix(seed);
    return (problem){x, compute(x)};
}

static void solve(const problem *own) {
    results *actual = compute(own->x);
    REQUIRE(!memcmp(actual, own->expected, sizeof *actual));
    free(actual);
}

static void *solve_and_fail(void *own) {
    char message[64];
    int64_t extent = -(int64_t)gettid();
    sprintf(message, "batch is %d;", (int)extent);
    for (int turn = 0; turn < 6; turn++) {
        solve(own);
        hard_softmax(NULL, NULL, NULL, extent, 1);
        sched_yield();
        REQUIRE(hard_last_status() == HARD_WRONG_SHAPE && strstr(hard_last_error(), message));
    }
    return NULL;
}

static void many_threads(void) {
    static problem problems[8];
    pthread_t threads[COUNT(problems)];
    for (size_t i = 0; i < COUNT(problems); i++) problems[i] = new_problem((int)i);
    for (size_t i = 0; i < COUNT(problems); i++) threads[i] = start(solve_and_fail, &problems[i]);
    for (size_t i = 0; i < COUNT(problems); i++) pthread_join(threads[i], NULL);
}

static problem shared;
static atomic_int turns;

static void *solve_for_ever(void *unused) {
    for (;; turns++) solve(&shared);
    return unused;
}

static void exit_during_a_call(void) {
    shared = new_problem(0);
    for (int i = 0; i < 2; i++) pthread_detach(start(solve_for_ever, NULL));
    while (turns < 3) usleep(100);
}

static void fork_during_a_call(void) {
    exit_during_a_call();
    for (int i = 0; i < 20; i++) {
        pid_t child = fork();
        if (!child) {
            alarm(200);
            solve(&shared);
            REQUIRE(count_threads() == 3);
            exit(0);
        }
        require_success_of(child);
    }
}

static void solve_at_exit(void) { solve(&shared); }

static void call_at_exit(void) {
    atexit(solve_at_exit);
    shared = new_problem(0);
}

static void calls_of_every_kind(int count) {
    float x[7] = {1, 2, 3, 4, 5, 6}, y[6], least;
    int32_t beyond = 6;
    hard_memref2 matrix = {x, x, 0, {2, 3}, {3, 1}};
    hard_unranked argument = {2, &matrix}, made;
    for (int i = 0; i < count; i += 5) {
        REQUIRE(!hard_centre(NULL, x, y, &least, 2, 3));
        REQUIRE(!hard_softmax(NULL, x, x + 1, 2, 3));
        REQUIRE(hard_gather_f32(NULL, x, &beyond, y, 6, 1) == HARD_BAD_INDEX);
        REQUIRE(hard_softmax(NULL, x, y, 2, 0) == HARD_WRONG_SHAPE);
        _mlir_ciface_hard_softmax(&made, NULL, &argument);
        hard_free(NULL, ((hard_memref2 *)made.descriptor)->allocated);
        free(made.descriptor);
    }
}

static size_t heap_bytes(void) { return mallinfo2().arena + mallinfo2().hblkhd; }

static void a_million_calls(void) {
    calls_of_every_kind(10000);
    size_t before = heap_bytes();
    calls_of_every_kind(1000000);
    REQUIRE(heap_bytes() <= before);
}

static void signals_stay_the_applications(void) {
    struct sigaction before[NSIG], after;
    sigset_t blocked, found;
    for (int i = 1; i < SIGRTMIN - 2; i++) sigaction(i, NULL, &before[i]);
    shared = new_problem(0);
    pthread_sigmask(SIG_BLOCK, NULL, &found);
    for (int i = 1; i < SIGRTMIN - 2; i++) {
        sigaction(i, NULL, &after);
        REQUIRE(after.sa_handler == before[i].sa_handler && !sigismember(&found, i));
    }
    /* It would end the process, if a worker were open to it. */
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    kill(getpid(), SIGTERM);
    solve(&shared);
    REQUIRE(sigwaitinfo(&blocked, NULL) == SIGTERM);
}

static float *lazy;
static atomic_bool has_worker_faulted;

/* As a garbage collector or a pager would. The caller lets a worker be the one to do it. */
static void open_lazy_memory(int unused) {
    (void)unused;
    if (gettid() != getpid()) {
        mprotect(lazy, BYTES, PROT_READ);
        has_worker_faulted = true;
    }
    while (!has_worker_faulted) sched_yield();
}

static void a_workers_fault_reaches_the_handler(void) {
    static float y[ELEMENTS];
    lazy = mmap(NULL, BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, open_lazy_memory);
    REQUIRE(!hard_softmax(NULL, lazy, y, ROWS, COLUMNS) && y[ELEMENTS - 1] == 1.0f / COLUMNS);
}

static void float_mode_is_ignored_and_kept(void) {
    static float x[4 * ELEMENTS], y[COUNT(x)], odd[COUNT(x)], nearest[COUNT(x)];
    for (size_t i = 0; i < COUNT(x); i++) {
        x[i] = i % 3 ? 0x1p-140f * (float)(i % 1000) : 1e30f / (float)(i + 1);
        y[i] = i % 5 ? 1.0f / (float)(i + 3) : INFINITY;
        nearest[i] = x[i] * y[i] + x[i];
    }
    /* The workers are made now, and so inherit this mode. */
    femode_t before, after;
    fesetround(FE_UPWARD);
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_ALL_EXCEPT);
#ifdef __x86_64__
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040); /* No denormals. */
#endif
    memset(&before, 0, sizeof before), memset(&after, 0, sizeof after);
    fegetmode(&before);
    for (int turn = 0; turn < 5; turn++) {
        REQUIRE(!hard_blend_f32(NULL, x, y, odd, COUNT(x)));
        REQUIRE(!memcmp(odd, nearest, sizeof odd));
    }
    fegetmode(&after);
    REQUIRE(!memcmp(&before, &after, sizeof before));
}

typedef struct {
    void *data;
    int32_t device, ordinal, rank;
    hard_dl_type type;
    int64_t *sizes, *strides;
    uint64_t offset;
} tensor;

static void *use_every_entry(void *unused) {
    static float y[ELEMENTS];
    static hard_shape shape;
    int64_t sizes[] = {ROWS, COLUMNS}, by_columns[] = {1, ROWS};
    tensor x = {shared.x, 1, 0, 2, {2, 32, 1}, sizes, by_columns, 0}, out = x;
    out.data = y, out.strides = NULL;
    solve(&shared);
    calls_of_every_kind(5);
    REQUIRE(!hard_softmax_shapes(&x, &shape) && !hard_softmax_dlpack(NULL, &x, &out));
    out.rank = 1;
    REQUIRE(hard_softmax_dlpack(NULL, &x, &out) == HARD_WRONG_SHAPE);
    REQUIRE(hard_total_dlpack(NULL, &x, &out) == HARD_WRONG_TYPE);
    return unused;
}

static void every_entry(void) {
    shared = new_problem(0);
    use_every_entry(NULL);
}

static void a_small_stack(void) {
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN > 32 << 10 ? PTHREAD_STACK_MIN : 32 << 10);
    pthread_attr_setguardsize(&small, 1 << 20);
    REQUIRE(!pthread_setattr_default_np(&small)); /* For the workers too. */
    shared = new_problem(0);
    pthread_join(start(use_every_entry, NULL), NULL);
}

static void misaligned_pointers(void) {
    shared = new_problem(0);
    char *x = malloc(BYTES + 3), *y = malloc(BYTES + 1);
    memcpy(x + 3, shared.x, BYTES);
    shared.x = (free(shared.x), (float *)(x + 3));
    solve(&shared);
    REQUIRE(!hard_softmax(NULL, shared.x, (float *)(y + 1), ROWS, COLUMNS));
    REQUIRE(!memcmp(y + 1, shared.expected->softmax, BYTES));
    free(x), free(y);
}

static int status_of_total(int64_t rank, hard_memref3 x) {
    hard_memref0 total = {&x, &x, 1};
    _mlir_ciface_hard_total(&total, NULL, &(hard_unranked){rank, &x});
    REQUIRE(!hard_last_status() == !!total.aligned);
    hard_free(NULL, total.allocated);
    return hard_last_status();
}

static void bad_descriptors(void) {
    static char one = 1;
    const int64_t big = INT64_C(1) << 56;
    const struct {
        int64_t rank;
        hard_memref3 x;
        int status;
    } cases[] = {
        {3, {&one, &one, 0, {2, 3, 4}, {0, 0, 0}}, HARD_OK},
        {3, {NULL, NULL, 0, {2, 0, 4}, {0, 0, 0}}, HARD_OK},
        {3, {&one, &one, 0, {1, 1, 1}, {INT64_MIN, INT64_MAX, -1}}, HARD_OK},
        {3, {NULL, NULL, 8, {2, 3, 4}, {0, 0, 0}}, HARD_BAD_ARGUMENT},
        {3, {&one, &one, 0, {2, 2, 2}, {big, -big, big}}, HARD_BAD_ARGUMENT},
        {3, {&one, &one, 0, {2, 1, 1}, {INT64_MIN, 0, 0}}, HARD_BAD_ARGUMENT},
        {3, {&one, &one, 0, {big, 1, 1}, {big, 0, 0}}, HARD_BAD_ARGUMENT},
        {3, {&one, &one, 0, {2, INT64_MIN, 0}, {0, 0, 0}}, HARD_WRONG_SHAPE},
        {3, {&one, &one, 0, {big, big, 1}, {0, 0, 0}}, HARD_NO_MEMORY},
        {3, {&one, &one, 0, {INT64_MAX, 2, 1}, {0, 0, 0}}, HARD_NO_MEMORY},
        {-1, {&one, &one, 0, {1, 1, 1}, {0, 0, 0}}, HARD_WRONG_SHAPE},
        {65, {&one, &one, 0, {1, 1, 1}, {0, 0, 0}}, HARD_WRONG_SHAPE},
        {INT64_MAX, {&one, &one, 0, {1, 1, 1}, {0, 0, 0}}, HARD_WRONG_SHAPE},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        if (status_of_total(cases[i].rank, cases[i].x) != cases[i].status)
            fprintf(stderr, "case %zu gave %d: %s\n", i, hard_last_status(), hard_last_error());

    hard_memref0 total;
    _mlir_ciface_hard_total(&total, NULL, NULL);
    REQUIRE(hard_last_status() == HARD_BAD_ARGUMENT);
    _mlir_ciface_hard_total(NULL, NULL, &(hard_unranked){3, (void *)&cases[0].x});
    REQUIRE(hard_last_status() == HARD_BAD_ARGUMENT);
    float x = 0;
    REQUIRE(hard_softmax(NULL, &x, &x, big, big) == HARD_NO_MEMORY);
    REQUIRE(hard_softmax(NULL, &x, &x, big, 8) == HARD_BAD_ARGUMENT);
    REQUIRE(hard_dense_f32(NULL, &x, &x, &x, &x, 1, big, 0, big) != HARD_OK);
    REQUIRE(hard_dense_f32(NULL, &x, &x, &x, &x, 1, 1, INT64_MIN, 1) == HARD_WRONG_SHAPE);
}

#define CASE(name) {#name, name}

int main(int count, char **arguments) {
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        CASE(many_threads),
        CASE(exit_during_a_call),
        CASE(fork_during_a_call),
        CASE(call_at_exit),
        CASE(a_million_calls),
        CASE(signals_stay_the_applications),
        CASE(a_workers_fault_reaches_the_handler),
        CASE(float_mode_is_ignored_and_kept),
        CASE(every_entry),
        CASE(a_small_stack),
        CASE(misaligned_pointers),
        CASE(bad_descriptors),
    };
    for (size_t i = 0; count == 2 && i < COUNT(cases); i++)
        if (!strcmp(arguments[1], cases[i].name)) return cases[i].run(), 0;
    return 2;
}
