/* This machine, as found when the library was loaded, and the few instructions that differ. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define KK_MAX_THREADS 256
#define KK_WIDE_LEVEL 2 /* AVX-512, whose vectors are whole cache lines */

typedef struct {
    int level;
    const char *target; /* the level's name */
    int64_t threads;
    bool threads_are_stated; /* by the user, who may want more than there are CPUs */
    int64_t first_cache_bytes, second_cache_bytes, last_cache_bytes;
    /* They could run AVX-512, even if the library has none. Such a core outruns its own prefetcher,
       and streams stores as fast as it reads. Measured on Zen 4 and 5; Zen 3 does neither. */
    bool has_wide_cores;
    /* Zen 4 is slower if it is told to prefetch several streams than if it finds them itself. */
    bool finds_many_streams;
    char problem[256]; /* why no CPU kernel can run, or empty */
} kk_cpu_info;

extern kk_cpu_info kk_cpu;

typedef uint64_t kk_float_mode;

#if defined(__x86_64__)
#define KK_FLOAT_MODE_DEFAULT 0x1F80u
#define KK_FLOAT_MODE_FLAGS 0x3Fu /* which exceptions have happened: not a setting */
static inline kk_float_mode kk_float_mode_get(void) { return __builtin_ia32_stmxcsr(); }
static inline void kk_float_mode_set(kk_float_mode mode) { __builtin_ia32_ldmxcsr((unsigned)mode); }
static inline void kk_spin_pause(void) { __builtin_ia32_pause(); }
static inline void kk_streaming_fence(void) { __builtin_ia32_sfence(); }
#else
#define KK_FLOAT_MODE_DEFAULT 0u
#define KK_FLOAT_MODE_FLAGS 0u
static inline kk_float_mode kk_float_mode_get(void) {
    kk_float_mode mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
static inline void kk_float_mode_set(kk_float_mode mode) {
    __asm__ volatile("msr fpcr, %0" ::"r"(mode));
}
static inline void kk_spin_pause(void) { __asm__ volatile("isb"); }
static inline void kk_streaming_fence(void) {}
#endif

/* Kernels need round-to-nearest, denormals and no traps, whatever the caller has chosen. */
static inline kk_float_mode kk_float_mode_reset(void) {
    kk_float_mode mode = kk_float_mode_get();
    if ((mode & ~KK_FLOAT_MODE_FLAGS) != KK_FLOAT_MODE_DEFAULT)
        kk_float_mode_set(KK_FLOAT_MODE_DEFAULT);
    return mode;
}

static inline void kk_float_mode_restore(kk_float_mode mode) {
    if ((mode & ~KK_FLOAT_MODE_FLAGS) != KK_FLOAT_MODE_DEFAULT) kk_float_mode_set(mode);
}
