#include "cpu/copy.h"

#include <string.h>

#include "cpu/transpose.h"

#define INLINE static inline __attribute__((always_inline))

#define VECTOR_BYTES 16
#define LONGEST_SHORT_ROW 128 /* bytes */

/* Fills each short row of a gapless window with one element, by whole vectors. What spills into
   the next rows is overwritten in their turn. Returns the number of rows done. */
INLINE int64_t repeat_in_rows(kk_window to, kk_window from, int64_t rows, int64_t size) {
    int64_t safe = kk_max(0, rows - kk_ceil_div(VECTOR_BYTES, to.pitch));
    for (int64_t row = 0; row < safe; row++) {
        char copies[VECTOR_BYTES];
        for (int64_t at = 0; at < VECTOR_BYTES; at += size)
            memcpy(copies + at, from.data + row * from.pitch, (size_t)size);
#pragma GCC unroll 1
        for (int64_t at = 0; at < to.pitch; at += VECTOR_BYTES)
            memcpy(to.data + row * to.pitch + at, copies, VECTOR_BYTES);
    }
    return safe;
}

/* Each row is two moves of `chunk` bytes, which may overlap. */
INLINE void copy_in_two_moves(kk_window to, kk_window from, int64_t rows, int64_t bytes,
                              int64_t chunk) {
#pragma GCC unroll 2
    for (; rows--; to.data += to.pitch, from.data += from.pitch) {
        memcpy(to.data, from.data, (size_t)chunk);
        memcpy(to.data + bytes - chunk, from.data + bytes - chunk, (size_t)chunk);
    }
}

/* Rows of adjacent elements, so short that a call of memcpy would cost more than they do. */
static void copy_short_rows(kk_window to, kk_window from, int64_t rows, int64_t bytes) {
    switch (63 - __builtin_clzll((uint64_t)bytes - 1)) {
    case 0: return copy_in_two_moves(to, from, rows, bytes, 1);
    case 1: return copy_in_two_moves(to, from, rows, bytes, 2);
    case 2: return copy_in_two_moves(to, from, rows, bytes, 4);
    case 3: return copy_in_two_moves(to, from, rows, bytes, 8);
    case 4: return copy_in_two_moves(to, from, rows, bytes, 16);
    case 5: return copy_in_two_moves(to, from, rows, bytes, 32);
    default: return copy_in_two_moves(to, from, rows, bytes, LONGEST_SHORT_ROW / 2);
    }
}

/* Inlined for each size, so that every memcpy below is one move, and the loops can vectorise. */
INLINE void copy_sized(kk_window to, kk_window from, int64_t rows, int64_t width, int64_t size) {
    if (from.step == 0 && to.step == size && to.pitch == width * size) {
        int64_t done = repeat_in_rows(to, from, rows, size);
        to.data += done * to.pitch, from.data += done * from.pitch, rows -= done;
    }
    if (width < 8 && rows > width) {
        int64_t height = rows;
        to = kk_transposed(to), from = kk_transposed(from), rows = width, width = height;
    }
    for (int64_t row = 0; row < rows; row++) {
        char *restrict out = to.data + row * to.pitch;
        const char *restrict in = from.data + row * from.pitch;
        if (to.step == size && from.step == size) {
            memcpy(out, in, (size_t)(width * size));
        } else if (to.step == size && from.step == 0) {
            for (int64_t i = 0; i < width; i++) memcpy(out + i * size, in, (size_t)size);
        } else if (to.step == size && from.step == -size) {
            for (int64_t i = 0; i < width; i++) memcpy(out + i * size, in - i * size, (size_t)size);
        } else if (to.step == size && from.step == 2 * size) {
            for (int64_t i = 0; i < width; i++)
                memcpy(out + i * size, in + 2 * i * size, (size_t)size);
        } else {
#pragma GCC unroll 4
            for (int64_t i = 0; i < width; i++)
                memcpy(out + i * to.step, in + i * from.step, (size_t)size);
        }
    }
}

void kk_copy_layers(kk_window to, kk_window from, int64_t rows, int64_t width, int64_t size,
                    kk_layers layers) {
    if (!rows || !width) return;
    /* A transposition needs the adjacent elements in rising order. */
    if (from.pitch == -size || to.pitch == -size) {
        to = kk_moved(to, rows - 1, 0), from = kk_moved(from, rows - 1, 0);
        to.pitch = -to.pitch, from.pitch = -from.pitch;
    }
    if (to.step == size && from.pitch == size && from.step && from.step != size &&
        kk_transpose(to, from, rows, width, size, layers))
        return;
    if (to.pitch == size && from.step == size && to.step != size &&
        kk_transpose(kk_transposed(to), kk_transposed(from), width, rows, size, layers))
        return;
    bool is_short =
        to.step == size && from.step == size && width > 1 && width * size <= LONGEST_SHORT_ROW;
    for (; layers.count--; to.data += layers.to_step, from.data += layers.from_step) {
        switch (is_short ? 0 : size) {
        case 0: copy_short_rows(to, from, rows, width * size); break;
        case 1: copy_sized(to, from, rows, width, 1); break;
        case 2: copy_sized(to, from, rows, width, 2); break;
        case 4: copy_sized(to, from, rows, width, 4); break;
        case 8: copy_sized(to, from, rows, width, 8); break;
        default: copy_sized(to, from, rows, width, 16);
        }
    }
}

static kk_window last_two_axes(const kk_buffer *buffer, char *data) {
    int64_t rank = buffer->rank;
    return (kk_window){data, rank > 1 ? buffer->strides[rank - 2] : 0,
                       rank > 0 ? buffer->strides[rank - 1] : 0};
}

static void copy_from_axis(const kk_buffer *to, char *out, const kk_buffer *from, char *in,
                           int64_t axis, int64_t size) {
    int64_t left = to->rank - axis;
    if (left <= 2)
        return kk_copy_window(last_two_axes(to, out), last_two_axes(from, in),
                              left > 1 ? to->sizes[axis] : 1,
                              left > 0 ? to->sizes[to->rank - 1] : 1, size);
    for (int64_t i = 0; i < to->sizes[axis]; i++)
        copy_from_axis(to, out + i * to->strides[axis], from, in + i * from->strides[axis],
                       axis + 1, size);
}

void kk_copy_buffer(const kk_buffer *to, const kk_buffer *from, int64_t size) {
    copy_from_axis(to, to->data, from, from->data, 0, size);
}
