/* Chooses how the lanes lie in a nest that has reduced axes. */
#pragma once

#include "cpu/tiles.h"

/* In elements. A longer row is cut into pieces. */
#define KK_LONGEST_PIECE_ALONG 16384
#define KK_LONGEST_WHOLE_ACROSS 128

/* Of f32 in a vector. */
int64_t kk_usual_lanes(void);
bool kk_writes_whole_rows(const kk_tiler *tiler);
int64_t kk_passes_over_rows(const kk_tiler *tiler);
/* Takes the layout, and the axis for its lanes, that should waste the fewest cycles. */
void kk_choose_row_layout(kk_tiler *tiler);
