/* Small arithmetic on extents and sizes. */
#pragma once

#include <stdint.h>

static inline int64_t kk_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t kk_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t kk_abs(int64_t a) { return a < 0 ? -a : a; }
static inline int64_t kk_ceil_div(int64_t a, int64_t b) { return a <= b ? a > 0 : (a - 1) / b + 1; }
static inline int64_t kk_round_up(int64_t a, int64_t power) { return (a + power - 1) & -power; }

/* For sizes, where no allocation can give INT64_MAX. */
static inline int64_t kk_saturated_sum(int64_t a, int64_t b) {
    return a > INT64_MAX - b ? INT64_MAX : a + b;
}
