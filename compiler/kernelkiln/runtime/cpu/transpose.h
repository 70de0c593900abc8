/* The copies that change which axis is adjacent. */
#pragma once

#include <stdbool.h>

#include "cpu/window.h"

/* `to` is adjacent along its rows, and `from` down its columns. Returns false, having done
   nothing, for a shape that vectors do not suit. */
bool kk_transpose(kk_window to, kk_window from, int64_t rows, int64_t width, int64_t size,
                  kk_layers layers);
