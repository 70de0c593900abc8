#include "cpu/transpose.h"

#include <string.h>

#include "core/integers.h"
#include "cpu/machine.h"
#include "cpu/riffle.h"
#include "cpu/shuffles.h"

#define HALF 16 /* Shuffles are cheapest when they stay within 16 bytes. */

typedef uint8_t half __attribute__((vector_size(HALF), aligned(1)));
typedef uint8_t pair __attribute__((vector_size(2 * HALF), aligned(1)));

#define THIRTY_TWO(f, ...) SIXTEEN(f, 0, __VA_ARGS__), SIXTEEN(f, 16, __VA_ARGS__)
#define IN_ORDER(i, first) ((i) + (first))
#define ZIPPED(i, size, first)                                                                     \
    ((i) / HALF * HALF + (first) + (i) % HALF / (2 * size) * size + (i) % size +                   \
     (i) / size % 2 * 2 * HALF)
#define ZIP(size, first) __builtin_shufflevector(*a, *b, THIRTY_TWO(ZIPPED, size, first))

/* In each half, takes the elements of `a` and `b` by turns. */
INLINE void zip(pair into[2], const pair *a, const pair *b, int64_t size) {
    into[0] = size == 1 ? ZIP(1, 0) : size == 2 ? ZIP(2, 0) : size == 4 ? ZIP(4, 0) : ZIP(8, 0);
    into[1] = size == 1 ? ZIP(1, 8) : size == 2 ? ZIP(2, 8) : size == 4 ? ZIP(4, 8) : ZIP(8, 8);
}

/* Transposes two square blocks, of which the second lies `gap` columns after the first. */
INLINE void load_turned(pair lines[HALF], const char *from, int64_t step, int64_t size,
                        int64_t gap) {
    int64_t side = HALF / size;
    pair zipped[HALF];
    UNROLLED for (int64_t i = 0; i < side; i++) {
        half first = *(const half *)(from + i * step);
        half second = *(const half *)(from + (i + gap) * step);
        lines[i] = __builtin_shufflevector(first, second, THIRTY_TWO(IN_ORDER, 0));
    }
    UNROLLED for (int round = 0; round < __builtin_ctz((unsigned)side); round++) {
        UNROLLED for (int64_t i = 0; i < side / 2; i++)
            zip(&zipped[2 * i], &lines[i], &lines[i + side / 2], size);
        UNROLLED for (int64_t i = 0; i < side; i++) lines[i] = zipped[i];
    }
}

INLINE void move_blocks(char *to, int64_t pitch, const char *from, int64_t step, int64_t size,
                        int64_t gap, bool are_adjacent) {
    int64_t side = HALF / size;
    pair lines[HALF];
    load_turned(lines, from, step, size, gap);
    UNROLLED for (int64_t i = 0; i < side; i++, to += pitch) {
        if (are_adjacent) {
            *(pair *)to = lines[i];
        } else {
            *(half *)to = __builtin_shufflevector(lines[i], lines[i], SIXTEEN(IN_ORDER, 0, 0));
            *(half *)(to + gap * size) =
                __builtin_shufflevector(lines[i], lines[i], SIXTEEN(IN_ORDER, 0, HALF));
        }
    }
}

/* Moves `count` pairs of blocks, each `down` rows and `across` columns after the one before. */
INLINE void move_line(kk_window to, kk_window from, int64_t count, int64_t down, int64_t across,
                      int64_t size, int64_t gap, bool are_adjacent) {
    int64_t to_advance = down * to.pitch + across * size,
            from_advance = down * size + across * from.step;
    for (; count; count--, to.data += to_advance, from.data += from_advance)
        move_blocks(to.data, to.pitch, from.data, from.step, size, gap, are_adjacent);
}

/* Lines of blocks run down or across. The last block of each axis overlaps the one before it. */
INLINE void move_lines(kk_window to, kk_window from, int64_t rows, int64_t width, int64_t size,
                       int64_t gap, bool are_adjacent) {
    int64_t high = HALF / size, wide = gap + high;
    bool goes_across = rows * size < KK_CACHE_LINE && rows < width;
    int64_t length = goes_across ? width : rows, along = goes_across ? wide : high;
    int64_t breadth = goes_across ? rows : width, apart = goes_across ? high : wide;
    for (int64_t next = 0; next < breadth; next += apart) {
        int64_t line = kk_min(next, breadth - apart),
                whole = goes_across ? width / wide : rows / high;
        for (int64_t done = 0; done < length; done += whole * along, whole = 1) {
            int64_t start = kk_min(done, length - along);
            int64_t row = goes_across ? line : start, column = goes_across ? start : line;
            move_line(kk_moved(to, row, column), kk_moved(from, row, column), whole,
                      goes_across ? 0 : high, goes_across ? wide : 0, size, gap, are_adjacent);
        }
    }
}

/* The processor's own prefetcher does not follow columns that are far apart. */
INLINE void prefetch_columns(kk_window from, int64_t first, int64_t end, int64_t bytes) {
    for (int64_t column = first; column < end; column++)
        for (int64_t at = 0; at < bytes + KK_CACHE_LINE; at += KK_CACHE_LINE)
            __builtin_prefetch(from.data + column * from.step + kk_min(at, bytes - 1));
}

/* Columns that lie far apart go in narrow strips, and each prefetches a later one. */
INLINE void move_in_blocks(kk_window to, kk_window from, int64_t rows, int64_t width,
                           int64_t size) {
    int64_t side = HALF / size, strip = 2 * side;
    if (width < strip) return move_lines(to, from, rows, width, size, width - side, false);
    const kk_tuning *tuning = kk_cpu.machine.tuning;
    bool is_scattered = kk_abs(from.step) > tuning->scattered_column_gap * rows * size &&
                        rows * size >= KK_CACHE_LINE &&
                        kk_abs(from.step) * width > kk_cpu.machine.second_cache_bytes;
    if (!is_scattered) strip = width;
    for (int64_t next = 0; next < width; next += strip) {
        int64_t column = kk_min(next, width - strip),
                ahead = next + tuning->transposed_columns_ahead;
        if (is_scattered) prefetch_columns(from, ahead, kk_min(ahead + strip, width), rows * size);
        move_lines(kk_moved(to, 0, column), kk_moved(from, 0, column), rows, strip, size, side,
                   true);
    }
}

/* The compiler turns these loops into shuffles, since it knows the number of channels. */
INLINE void move_channels(char *mixed, kk_window planes, int64_t first, int64_t count,
                          int64_t channels, int64_t size, bool splits) {
    VECTORISED for (int64_t i = 0; i < count; i++) {
        UNROLLED for (int64_t channel = 0; channel < channels; channel++) {
            char *together = mixed + ((first + i) * channels + channel) * size;
            char *apart = planes.data + channel * planes.pitch + (first + i) * size;
            memcpy(splits ? apart : together, splits ? together : apart, (size_t)size);
        }
    }
}

/* A last vector that overlaps the one before it is quicker than the compiler's scalar tail. */
INLINE void move_layers_of_channels(kk_window to, kk_window from, int64_t count, int64_t channels,
                                    int64_t size, kk_layers layers, bool splits, int64_t vector) {
    for (; layers.count--; to.data += layers.to_step, from.data += layers.from_step)
        for (int64_t done = 0, run = count & -vector; done < count; done += run, run = vector)
            move_channels(splits ? from.data : to.data, splits ? to : kk_transposed(from),
                          kk_min(done, count - vector), run & -vector, channels, size, splits);
}

INLINE bool move_few(kk_window to, kk_window from, int64_t count, int64_t channels, int64_t size,
                     kk_layers layers, bool splits, int64_t vector_bytes) {
    int64_t vector = vector_bytes / size;
    if (count < vector) return false;
    switch (channels) {
    case 2: return move_layers_of_channels(to, from, count, 2, size, layers, splits, vector), true;
    case 3: return move_layers_of_channels(to, from, count, 3, size, layers, splits, vector), true;
    case 4:
        return size < 4 &&
               (move_layers_of_channels(to, from, count, 4, size, layers, splits, vector), true);
    default: return false;
    }
}

INLINE bool split_or_join(kk_window to, kk_window from, int64_t rows, int64_t width, int64_t size,
                          kk_layers layers, int64_t vector_bytes) {
    return (from.step == rows * size &&
            move_few(to, from, width, rows, size, layers, true, vector_bytes)) ||
           (to.pitch == width * size &&
            move_few(to, from, rows, width, size, layers, false, vector_bytes));
}

/* Columns that are shorter than a block, and lie as close. Each load also takes the start of the
   next ones, so the last few go element by element. */
INLINE bool split_short(kk_window to, kk_window from, int64_t rows, int64_t width, int64_t size,
                        kk_layers layers) {
    int64_t side = HALF / size;
    if (from.step < rows * size || from.step > HALF) return false;
    int64_t safe = width - kk_ceil_div(HALF, from.step);
    if (safe < 2 * side) return false;
    for (; layers.count--; to.data += layers.to_step, from.data += layers.from_step) {
        for (int64_t next = 0; next < safe; next += 2 * side) {
            int64_t column = kk_min(next, safe - 2 * side);
            pair lines[HALF];
            load_turned(lines, from.data + column * from.step, from.step, size, side);
            UNROLLED for (int64_t row = 0; row < side; row++) {
                if (row < rows) *(pair *)kk_moved(to, row, column).data = lines[row];
            }
        }
        for (int64_t column = safe; column < width; column++)
            for (int64_t row = 0; row < rows; row++)
                memcpy(kk_moved(to, row, column).data, kk_moved(from, row, column).data,
                       (size_t)size);
    }
    return true;
}

INLINE bool transpose_sized(kk_window to, kk_window from, int64_t rows, int64_t width, int64_t size,
                            kk_layers layers, bool has_shuffles) {
    if (has_shuffles && split_or_join(to, from, rows, width, size, layers, 2 * HALF)) return true;
    if (kk_min(rows, width) * size < HALF)
        return size < 8 && rows * size < HALF && split_short(to, from, rows, width, size, layers);
    for (; layers.count--; to.data += layers.to_step, from.data += layers.from_step)
        move_in_blocks(to, from, rows, width, size);
    return true;
}

INLINE bool transpose(kk_window to, kk_window from, int64_t rows, int64_t width, int64_t size,
                      kk_layers layers, bool has_shuffles) {
    switch (size) {
    case 1: return has_shuffles && transpose_sized(to, from, rows, width, 1, layers, true);
    case 2: return has_shuffles && transpose_sized(to, from, rows, width, 2, layers, true);
    case 4: return transpose_sized(to, from, rows, width, 4, layers, has_shuffles);
    case 8: return transpose_sized(to, from, rows, width, 8, layers, has_shuffles);
    default: return false;
    }
}

#if defined(__x86_64__)
__attribute__((target("avx2"))) static bool transpose_with_avx2(kk_window to, kk_window from,
                                                                int64_t rows, int64_t width,
                                                                int64_t size, kk_layers layers) {
    return transpose(to, from, rows, width, size, layers, true);
}

/* Only the shapes that gain by it: pixels, and short rows. */
__attribute__((target("avx512bw,avx512vl"))) static bool
transpose_with_avx512(kk_window to, kk_window from, int64_t rows, int64_t width, int64_t size,
                      kk_layers layers) {
    if (size == 1) return split_or_join(to, from, rows, width, 1, layers, KK_CACHE_LINE);
    return kk_transpose_by_riffles(to, from, rows, width, size, layers);
}

/* Baseline x86-64 cannot pick bytes freely, so the narrow cases are not worth their code there. */
bool kk_transpose(kk_window to, kk_window from, int64_t rows, int64_t width, int64_t size,
                  kk_layers layers) {
    if (kk_cpu.machine.level >= KK_WIDE_LEVEL &&
        transpose_with_avx512(to, from, rows, width, size, layers))
        return true;
    if (kk_cpu.machine.level > 0) return transpose_with_avx2(to, from, rows, width, size, layers);
    return transpose(to, from, rows, width, size, layers, false);
}
#else
bool kk_transpose(kk_window to, kk_window from, int64_t rows, int64_t width, int64_t size,
                  kk_layers layers) {
    return transpose(to, from, rows, width, size, layers, true);
}
#endif
