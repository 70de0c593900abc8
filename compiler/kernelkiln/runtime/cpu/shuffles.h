/* Macros for code that moves elements between the lanes of vectors. */
#pragma once

#define INLINE static inline __attribute__((always_inline))

#if defined(__clang__)
#define UNROLLED _Pragma("clang loop unroll(full)")
#define VECTORISED                                                                                 \
    _Pragma("clang loop vectorize(assume_safety) interleave_count(1) unroll(disable)")
#else
#define UNROLLED _Pragma("GCC unroll 16")
#define VECTORISED _Pragma("GCC ivdep")
#endif

/* Lists of lane numbers, for __builtin_shufflevector. */
#define FOUR(f, i, ...)                                                                            \
    f(i, __VA_ARGS__), f(i + 1, __VA_ARGS__), f(i + 2, __VA_ARGS__), f(i + 3, __VA_ARGS__)
#define SIXTEEN(f, i, ...)                                                                         \
    FOUR(f, i, __VA_ARGS__), FOUR(f, i + 4, __VA_ARGS__), FOUR(f, i + 8, __VA_ARGS__),             \
        FOUR(f, i + 12, __VA_ARGS__)
