/* Copies between strided windows of host memory, at any alignment. */
#pragma once

#include "cpu/window.h"

void kk_copy_layers(kk_window to, kk_window from, int64_t rows, int64_t width, int64_t size,
                    kk_layers layers);

static inline void kk_copy_window(kk_window to, kk_window from, int64_t rows, int64_t width,
                                  int64_t size) {
    kk_copy_layers(to, from, rows, width, size, (kk_layers){1, 0, 0});
}

void kk_copy_buffer(const kk_buffer *to, const kk_buffer *from, int64_t size);
