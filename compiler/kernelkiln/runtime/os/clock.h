/* Clocks that never go back. Only the difference between two readings has a meaning. */
#pragma once

#include <stdint.h>

int64_t kk_nanoseconds(void);
/* Cheap enough to read in every turn of a loop, but it may lag by several milliseconds. */
int64_t kk_coarse_milliseconds(void);
