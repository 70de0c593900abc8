/* PTX's cp.async. A copy may land at any time from its start to the wait that covers it, so it
   counts as a store at both ends, and nothing else may touch its place in between. */
#include "driver.h"

enum { COPY_BYTES = 16, MOST_PENDING = 256 };

typedef struct {
    char data[COPY_BYTES];
    uint64_t to;
    uint32_t group;
    int line;
} copy;

typedef struct {
    uint32_t started, landed, open_group;
    copy *ring;
} queue;

static queue queues[MAX_THREADS];

void forget_copies(int threads) {
    for (queue *q = queues; q < queues + threads; q++) q->landed = q->started;
}

void start_copy(uint64_t to, uint64_t from, uint32_t bytes, int line) {
    queue *q = &queues[running.thread];
    if (bytes > COPY_BYTES)
        stop_kernel(LAUNCH_FAILED, line, "an asynchronous copy of 16 bytes cannot read %u", bytes);
    if (q->started - q->landed == MOST_PENDING)
        stop_kernel(NOT_SUPPORTED, line, "over %d pending copies are not simulated", MOST_PENDING);
    if (!q->ring) q->ring = zeroed(MOST_PENDING * sizeof(copy));
    copy made = {.to = to, .group = q->open_group, .line = line};
    if (bytes) memcpy(made.data, checked_access(from, bytes, COPY_BYTES, GLOBAL_LOAD, line), bytes);
    access_for_copy(to, 1, line);
    q->ring[q->started++ % MOST_PENDING] = made;
}

void commit_copies(void) { queues[running.thread].open_group++; }

void wait_for_copies(uint32_t groups_left, int line) {
    for (queue *q = &queues[running.thread]; q->landed != q->started; q->landed++) {
        const copy *oldest = &q->ring[q->landed % MOST_PENDING];
        if (q->open_group - oldest->group <= groups_left) return;
        memcpy(access_for_copy(oldest->to, -1, line), oldest->data, COPY_BYTES);
        hide_copies();
    }
}

void check_copies_landed(void) {
    const queue *q = &queues[running.thread];
    if (q->landed != q->started)
        stop_kernel(LAUNCH_FAILED, q->ring[q->landed % MOST_PENDING].line,
                    "the thread ends with no wait for this asynchronous copy");
}
