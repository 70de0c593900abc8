/* As fast as this machine reads or copies memory. No one way is the fastest on every machine, so
   the caller tries each. */
#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <string.h>

enum { CHUNK = 1 << 18, MAX_THREADS = 1024 };

typedef long line __attribute__((vector_size(64)));

typedef struct {
    const char *from;
    char *to; /* Null to only read. */
    size_t chunks;
    int streams; /* How many places of a chunk advance together; 0 leaves a copy to memcpy. */
    _Atomic size_t next;
} job;

static volatile long sink;

static void move_chunk(const line *from, line *to, int streams) {
    size_t length = CHUNK / sizeof(line) / streams;
    line seen = {0};
    for (size_t i = 0; i < length; i++) {
#pragma nounroll
        for (size_t at = i; at < length * streams; at += length) {
            if (to)
                __builtin_nontemporal_store(from[at], to + at);
            else
                seen ^= from[at];
        }
    }
    sink = __builtin_reduce_xor(seen);
}

static void *work(void *argument) {
    job *j = argument;
    for (size_t chunk; (chunk = j->next++) < j->chunks;) {
        const char *from = j->from + chunk * CHUNK;
        char *to = j->to ? j->to + chunk * CHUNK : NULL;
        if (j->streams)
            move_chunk((const line *)from, (line *)to, j->streams);
        else
            memcpy(to, from, CHUNK);
    }
    return NULL;
}

/* Both addresses are multiples of 64, and `bytes` is one of CHUNK. */
void move(const char *from, char *to, size_t bytes, int streams, int threads) {
    job j = {from, to, bytes / CHUNK, streams, 0};
    pthread_t helpers[MAX_THREADS];
    int started = 0;
    while (started < threads - 1 && started < MAX_THREADS &&
           !pthread_create(&helpers[started], NULL, work, &j))
        started++;
    work(&j);
    while (started) pthread_join(helpers[--started], NULL);
}
