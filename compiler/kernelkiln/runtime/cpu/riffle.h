/* Transpositions to and from short, gapless rows, with AVX-512. */
#pragma once

#include <stdbool.h>

#include "cpu/window.h"

/* Like `kk_transpose`, for x86-64-v4 alone. */
bool kk_transpose_by_riffles(kk_window to, kk_window from, int64_t rows, int64_t width,
                             int64_t size, kk_layers layers);
