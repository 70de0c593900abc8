/* A riffle, the perfect shuffle of a deck of n cards, takes card i to 2 i mod (n - 1). So four of
   them turn 16 rows of any length into rows of 16, and the inverse riffles turn those back. With
   AVX-512 a riffle takes one instruction for each vector, and the deck stays in registers. */
#include "cpu/riffle.h"

#include "core/integers.h"
#include "cpu/shuffles.h"

#if defined(__x86_64__)
#define WIDE __attribute__((target("avx512f")))
#define WORDS 16
#define FEWEST_LINES 5 /* transpose.c has quicker ways for fewer. */

typedef uint32_t line __attribute__((vector_size(KK_CACHE_LINE), aligned(1)));

/* The word that goes to place `i`, for cards of `n` words. Each of two vectors gives one half of
   its cards: the first or second when riffling, and the even or odd ones when undoing that. */
#define RIFFLED(i, n, a, b)                                                                        \
    ((i) / (2 * n) * n + (i) % n + ((i) / n % 2 ? WORDS + b * WORDS / 2 : a * WORDS / 2))
#define UNRIFFLED(i, n, a, b)                                                                      \
    ((i) % (WORDS / 2) / n * 2 * n + (i) % n + ((i) < WORDS / 2 ? a * n : WORDS + b * n))
#define PICK(order, n, a, b) __builtin_shufflevector(x, y, SIXTEEN(order, 0, n, a, b))
#define PICK_HALVES(order, n)                                                                      \
    (a ? (b ? PICK(order, n, 1, 1) : PICK(order, n, 1, 0))                                         \
       : (b ? PICK(order, n, 0, 1) : PICK(order, n, 0, 0)))

WIDE INLINE line riffled(const line *deck, int count, int i, int64_t size) {
    line x = deck[i / 2], y = deck[(i + count) / 2];
    int a = i % 2, b = (i + count) % 2;
    return size == 4 ? PICK_HALVES(RIFFLED, 1) : PICK_HALVES(RIFFLED, 2);
}

WIDE INLINE line unriffled(const line *deck, int count, int i, int64_t size) {
    line x = deck[2 * i % count], y = deck[(2 * i + 1) % count];
    int a = 2 * i >= count, b = 2 * i + 1 >= count;
    return size == 4 ? PICK_HALVES(UNRIFFLED, 1) : PICK_HALVES(UNRIFFLED, 2);
}

/* Decks of lines that lie `pitch` apart. They cover `length` elements of an axis along which the
   windows have their `step`, so the last deck may overlap the one before it. */
WIDE INLINE void move_decks(kk_window to, kk_window from, int64_t length, int count, int64_t size,
                            bool undoes) {
    int64_t side = KK_CACHE_LINE / size;
    for (int64_t next = 0; next < length; next += side) {
        int64_t at = kk_min(next, length - side);
        line deck[WORDS], moved[WORDS];
        UNROLLED for (int i = 0; i < count; i++) deck[i] = *(line *)kk_moved(from, i, at).data;
        UNROLLED for (int64_t rounds = side; rounds > 1; rounds /= 2) {
            UNROLLED for (int i = 0; i < count; i++) moved[i] =
                undoes ? unriffled(deck, count, i, size) : riffled(deck, count, i, size);
            UNROLLED for (int i = 0; i < count; i++) deck[i] = moved[i];
        }
        UNROLLED for (int i = 0; i < count; i++) * (line *)kk_moved(to, i, at).data = deck[i];
    }
}

#define OF(count)                                                                                  \
    case count:                                                                                    \
        if (count * size <= KK_CACHE_LINE) move_decks(to, from, length, count, size, undoes);      \
        return;

WIDE INLINE void move_counted(kk_window to, kk_window from, int64_t length, int64_t count,
                              int64_t size, bool undoes) {
    /* clang-format off */
    switch (count) {
        OF(5) OF(6) OF(7) OF(8) OF(9) OF(10) OF(11) OF(12) OF(13) OF(14) OF(15) OF(16)
    }
    /* clang-format on */
}

WIDE __attribute__((noinline)) static void move(kk_window to, kk_window from, int64_t length,
                                                int64_t count, int64_t size, bool undoes) {
    if (size == 4 && undoes) move_counted(to, from, length, count, 4, true);
    if (size == 4 && !undoes) move_counted(to, from, length, count, 4, false);
    if (size == 8 && undoes) move_counted(to, from, length, count, 8, true);
    if (size == 8 && !undoes) move_counted(to, from, length, count, 8, false);
}

static kk_window gapless(char *data, int64_t step) {
    return (kk_window){data, KK_CACHE_LINE, step};
}

bool kk_transpose_by_riffles(kk_window to, kk_window from, int64_t rows, int64_t width,
                             int64_t size, kk_layers layers) {
    int64_t side = KK_CACHE_LINE / size;
    if ((size != 4 && size != 8) || kk_min(rows, width) < FEWEST_LINES) return false;
    bool splits = rows <= side && width >= side && from.step == rows * size;
    bool joins = width <= side && rows >= side && to.pitch == width * size;
    if (!splits && !joins) return false;
    for (; layers.count--; to.data += layers.to_step, from.data += layers.from_step) {
        if (splits)
            move(to, gapless(from.data, from.step), width, rows, size, false);
        else
            move(gapless(to.data, to.pitch), kk_transposed(from), rows, width, size, true);
    }
    return true;
}
#endif
