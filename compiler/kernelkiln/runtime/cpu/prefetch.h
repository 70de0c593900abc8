/* How far ahead a kernel prefetches the arrays that are not packed. */
#pragma once

#include "cpu/tiles.h"

kk_distance kk_prefetch_for_elements(const kk_tiler *tiler);
kk_distance kk_prefetch_for_transposition(const kk_tiler *tiler);
/* For reductions whose pieces have this length, and perhaps are whole rows. */
kk_distance kk_prefetch_for_rows(const kk_tiler *tiler, int64_t length, bool is_whole);
