/* The few instructions that the runtime needs and C lacks, for each architecture. */
#pragma once

#include <stdint.h>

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
