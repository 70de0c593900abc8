/* Makes each allocation and each thread creation of some calls fail in turn. This program's own
   `malloc` and its kin come before libc's, so the library is the one that is shipped. */
#include "hard_use.h"

#include <errno.h>

#ifdef __SANITIZE_ADDRESS__
#define REAL(name) __interceptor_##name
#else
#define REAL(name) __libc_##name
#endif
#define STAND_IN __attribute__((no_sanitize("address", "undefined")))

void *REAL(malloc)(size_t bytes);
void *REAL(memalign)(size_t alignment, size_t bytes);
void *REAL(calloc)(size_t count, size_t bytes);
void REAL(free)(void *pointer);

static _Thread_local bool is_watching;
static int requests, doomed;
static bool has_refused_memory;
static void *live[64];

STAND_IN static bool refuses_memory(void) {
    return is_watching && requests++ == doomed && (has_refused_memory = true);
}

STAND_IN static void *noted(void *pointer) {
    size_t i = 0;
    while (is_watching && live[i]) i++;
    return is_watching ? live[i] = pointer : pointer;
}

STAND_IN void *malloc(size_t bytes) { return refuses_memory() ? NULL : noted(REAL(malloc)(bytes)); }

STAND_IN void *calloc(size_t count, size_t bytes) {
    return refuses_memory() ? NULL : noted(REAL(calloc)(count, bytes));
}

STAND_IN int posix_memalign(void **pointer, size_t alignment, size_t bytes) {
    if (refuses_memory()) return ENOMEM;
    *pointer = noted(REAL(memalign)(alignment, bytes));
    return 0;
}

STAND_IN void free(void *pointer) {
    for (size_t i = 0; pointer && i < COUNT(live); i++)
        if (live[i] == pointer) live[i] = NULL;
    REAL(free)(pointer);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                   void *argument) {
    if (requests++ == doomed) return EAGAIN;
    is_watching = false; /* libc keeps what it allocates here. */
    int code = FIND(RTLD_NEXT, pthread_create)(thread, attributes, run, argument);
    is_watching = true;
    return code;
}

static void *library;
static float *x, y[ELEMENTS + 1], expected[COUNT(y)];

static int two_new_results(void) {
    hard_centre_results made;
    hard_memref2 by_columns = {x, x, 0, {ROWS, COLUMNS}, {1, ROWS}};
    FIND(library, _mlir_ciface_hard_centre)(&made, NULL, &by_columns);
    if (made.out0.aligned) memcpy(y, made.out0.aligned, BYTES);
    REQUIRE(!made.out0.aligned == !made.out1.aligned);
    free(made.out0.allocated), free(made.out1.allocated);
    return FIND(library, hard_last_status)();
}

/* Its bookkeeping outgrows the room on the stack. */
static int sixty_four_axes(void) {
    int64_t words[3 + 2 * 64] = {0, (intptr_t)x}, *sizes = words + 3, *strides = sizes + 64;
    for (int axis = 0; axis < 64; axis++) sizes[axis] = axis < 10 ? 2 : 1, strides[axis] = 3 + axis;
    hard_unranked argument = {64, words}, made;
    FIND(library, _mlir_ciface_hard_blend_f32)(&made, NULL, &argument, &argument);
    hard_memref0 *descriptor = made.descriptor;
    if (descriptor)
        memcpy(y, descriptor->aligned, sizeof(float) << 10), free(descriptor->allocated);
    free(descriptor);
    return FIND(library, hard_last_status)();
}

static int an_overlapping_result(void) {
    memcpy(y, x, BYTES);
    return FIND(library, hard_softmax)(NULL, y, y + 1, ROWS, COLUMNS);
}

static int a_product_in_a_context(void) {
    hard_context *ctx = FIND(library, hard_context_create)();
    if (ctx) FIND(library, hard_dense_f32)(ctx, x, x, x, y, 1, ROWS, COLUMNS, 40);
    FIND(library, hard_context_destroy)(ctx);
    return FIND(library, hard_last_status)();
}

static int a_sort(void) {
    return FIND(library, hard_sort)(NULL, (int16_t *)x, (int16_t *)y, 4, 10000);
}

/* With a fresh library, which has no threads and no scratch memory. Gives the requests it made. */
static int try_call(const char *path, int (*call)(void), int failing) {
    REQUIRE((library = dlopen(path, RTLD_NOW)));
    FIND(library, hard_last_status)(); /* libc allocates the thread's own variables. */
    memset(y, 0, sizeof y);
    requests = 0, doomed = failing, has_refused_memory = false, is_watching = true;
    int status = call(), made = requests;
    REQUIRE(status == (has_refused_memory ? HARD_NO_MEMORY : HARD_OK));
    if (status) REQUIRE(strstr(FIND(library, hard_last_error)(), "cannot allocate"));
    if (failing < 0) memcpy(expected, y, sizeof y);
    REQUIRE(status || !memcmp(y, expected, sizeof y));
    REQUIRE(call() == HARD_OK && !memcmp(y, expected, sizeof y));
    is_watching = false;
    dlclose(library);
    for (size_t i = 0; i < COUNT(live); i++) REQUIRE(!live[i]);
    return made;
}

int main(int count, char **arguments) {
    int (*calls[])(void) = {two_new_results, sixty_four_axes, an_overlapping_result,
                            a_product_in_a_context, a_sort};
    REQUIRE(count == 2);
    x = new_matrix(0);
    for (size_t i = 0; i < COUNT(calls); i++) {
        int made = try_call(arguments[1], calls[i], -1);
        for (int failing = 0; failing < made; failing++) try_call(arguments[1], calls[i], failing);
        printf("%d\n", made);
    }
    return 0;
}
