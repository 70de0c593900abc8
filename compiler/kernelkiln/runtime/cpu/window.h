/* A matrix in memory, with any strides. */
#pragma once

#include "core/abi.h"
#include "core/integers.h"

typedef struct {
    char *data;
    int64_t pitch, step; /* bytes to the next row, and to the next element of a row */
} kk_window;

/* Windows of one shape, one after another. */
typedef struct {
    int64_t count, to_step, from_step;
} kk_layers;

static inline kk_window kk_transposed(kk_window window) {
    return (kk_window){window.data, window.step, window.pitch};
}

static inline kk_window kk_moved(kk_window window, int64_t rows, int64_t columns) {
    window.data += rows * window.pitch + columns * window.step;
    return window;
}

/* An odd number of cache lines, so that the rows of a copy do not all fall in one cache set. */
static inline int64_t kk_padded(int64_t bytes) {
    return kk_round_up(bytes, KK_CACHE_LINE) | KK_CACHE_LINE;
}
