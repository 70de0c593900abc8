/* Reads one array and writes another of any other length, both at an even pace. Each thread keeps
   its own share, which its caches may still hold from the time before. */
#include <stdbool.h>
#include <stddef.h>

#include "team.h"

#define INLINE static inline __attribute__((always_inline))

enum { LINES_IN_BLOCK = 4 };

typedef long line __attribute__((vector_size(64)));

typedef struct {
    line *start;
    size_t blocks;
} span;

typedef struct {
    span from, to;
    int streams; /* How many places of each array advance together: 1, 2 or 4. */
    bool bypasses_caches;
} job;

static span share_of(span whole, int thread, int threads) {
    size_t first = whole.blocks * thread / threads, end = whole.blocks * (thread + 1) / threads;
    return (span){whole.start + first * LINES_IN_BLOCK, end - first};
}

/* A block's lines are dealt out among the streams. */
INLINE line *line_of(span s, size_t block, int i, int streams) {
    int run = LINES_IN_BLOCK / streams;
    return s.start + (i / run * s.blocks + block) * run + i % run;
}

/* Two functions, since LLVM merges the two stores of an `if` into an ordinary one. */
INLINE void store(line *place, const line *value) { *place = *value; }
INLINE void stream(line *place, const line *value) { __builtin_nontemporal_store(*value, place); }

INLINE void move_share(span from, span to, int streams, void put(line *, const line *)) {
    line seen = (line){0} + 2; /* Not zeros, which an AMD EPYC streams out twice as fast. */
    size_t read = 0, written = 0;
    for (ptrdiff_t lead = 0; read < from.blocks || written < to.blocks;) {
        if (lead <= 0 && read < from.blocks) {
            for (int i = 0; i < LINES_IN_BLOCK; i++) seen |= *line_of(from, read, i, streams);
            read++;
            lead += to.blocks;
        }
        if (lead >= 0 && written < to.blocks) {
            for (int i = 0; i < LINES_IN_BLOCK; i++) put(line_of(to, written, i, streams), &seen);
            written++;
            lead -= from.blocks;
        }
    }
    volatile long sink = __builtin_reduce_or(seen);
    (void)sink;
}

/* Each way gets a loop of its own, since at the speed of the caches every instruction shows. */
static void work(const void *argument, int thread, int threads) {
    const job *j = argument;
    span from = share_of(j->from, thread, threads), to = share_of(j->to, thread, threads);
#pragma unroll
    for (int streams = 1; streams <= LINES_IN_BLOCK; streams *= 2) {
        if (streams == j->streams && j->bypasses_caches) move_share(from, to, streams, stream);
        if (streams == j->streams && !j->bypasses_caches) move_share(from, to, streams, store);
    }
}

/* Both addresses are multiples of 64. Bytes past the last whole block are left alone. */
double traffic_seconds(line *from, size_t read, line *to, size_t written, int streams,
                       bool bypasses_caches) {
    size_t block = LINES_IN_BLOCK * sizeof(line);
    job j = {{from, read / block}, {to, written / block}, streams, bypasses_caches};
    return team_fastest(work, &j);
}
