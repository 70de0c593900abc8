#include "copy.h"

#include <string.h>

#include "call.h"

#define INLINE static inline __attribute__((always_inline))

typedef uint32_t four __attribute__((vector_size(16), aligned(1)));
typedef uint64_t two __attribute__((vector_size(16), aligned(1)));

/* Each moves one square block, 16 bytes wide, whose rows in `from` become columns in `to`. */
INLINE void transpose_fours(char *to, int64_t to_pitch, const char *from, int64_t from_pitch) {
    four r[4];
    for (int i = 0; i < 4; i++) r[i] = *(const four *)(from + i * from_pitch);
    four a = __builtin_shufflevector(r[0], r[1], 0, 4, 1, 5);
    four b = __builtin_shufflevector(r[2], r[3], 0, 4, 1, 5);
    four c = __builtin_shufflevector(r[0], r[1], 2, 6, 3, 7);
    four d = __builtin_shufflevector(r[2], r[3], 2, 6, 3, 7);
    *(four *)to = __builtin_shufflevector(a, b, 0, 1, 4, 5);
    *(four *)(to + to_pitch) = __builtin_shufflevector(a, b, 2, 3, 6, 7);
    *(four *)(to + 2 * to_pitch) = __builtin_shufflevector(c, d, 0, 1, 4, 5);
    *(four *)(to + 3 * to_pitch) = __builtin_shufflevector(c, d, 2, 3, 6, 7);
}

INLINE void transpose_twos(char *to, int64_t to_pitch, const char *from, int64_t from_pitch) {
    two a = *(const two *)from, b = *(const two *)(from + from_pitch);
    *(two *)to = __builtin_shufflevector(a, b, 0, 2);
    *(two *)(to + to_pitch) = __builtin_shufflevector(a, b, 1, 3);
}

/* `to` is adjacent along its rows and `from` down its columns. The last blocks may overlap. */
INLINE void transpose(kk_window to, kk_window from, int64_t rows, int64_t width, int64_t size) {
    int64_t side = 16 / size;
    for (int64_t next_column = 0; next_column < width; next_column += side) {
        int64_t column = kk_min(next_column, width - side);
        for (int64_t next_row = 0; next_row < rows; next_row += side) {
            int64_t row = kk_min(next_row, rows - side);
            (size == 4 ? transpose_fours
                       : transpose_twos)(to.data + row * to.pitch + column * size, to.pitch,
                                         from.data + row * size + column * from.step, from.step);
        }
    }
}

/* Inlined for each size, so that every memcpy below is one move, and the loops can vectorise. */
INLINE void copy_sized(kk_window to, kk_window from, int64_t rows, int64_t width, int64_t size) {
    bool has_blocks = (size == 4 || size == 8) && kk_min(rows, width) * size >= 16;
    if (has_blocks && to.step == size && from.pitch == size && from.step)
        return transpose(to, from, rows, width, size);
    if (has_blocks && to.pitch == size && from.step == size)
        return transpose(kk_transposed(to), kk_transposed(from), width, rows, size);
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
        } else {
#pragma GCC unroll 4
            for (int64_t i = 0; i < width; i++)
                memcpy(out + i * to.step, in + i * from.step, (size_t)size);
        }
    }
}

void kk_copy_window(kk_window to, kk_window from, int64_t rows, int64_t width, int64_t size) {
    switch (size) {
    case 1: return copy_sized(to, from, rows, width, 1);
    case 2: return copy_sized(to, from, rows, width, 2);
    case 4: return copy_sized(to, from, rows, width, 4);
    case 8: return copy_sized(to, from, rows, width, 8);
    default: return copy_sized(to, from, rows, width, 16);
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
