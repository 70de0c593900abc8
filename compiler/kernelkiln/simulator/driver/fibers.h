/* What differs between hosts. `swapcontext` would make a system call at every switch. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* Keeps the running stack in `*save`, and goes on with another. */
__attribute__((visibility("hidden"))) void switch_stack(void **save, void *resume);

#if defined(__x86_64__)

__asm__(".text; .globl switch_stack; .hidden switch_stack; switch_stack:\n"
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi); mov %rsi, %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n");

/* The last word stands for the address that a call would have pushed. */
enum { FRAME_WORDS = 8, RETURN_WORD = 6 };

static inline uint64_t exchange_float_mode(uint64_t mode) {
    uint64_t before = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(mode);
    return before;
}

enum { IEEE_MODE = 0x1f80, FLUSHING_MODE = 0x9fc0 };

#elif defined(__aarch64__)

__asm__(".text; .globl switch_stack; .hidden switch_stack; .p2align 2; switch_stack:\n"
        "stp x29, x30, [sp, -160]!; stp x19, x20, [sp, 16]; stp x21, x22, [sp, 32]\n"
        "stp x23, x24, [sp, 48]; stp x25, x26, [sp, 64]; stp x27, x28, [sp, 80]\n"
        "stp d8, d9, [sp, 96]; stp d10, d11, [sp, 112]\n"
        "stp d12, d13, [sp, 128]; stp d14, d15, [sp, 144]\n"
        "mov x2, sp; str x2, [x0]; mov sp, x1\n"
        "ldp d12, d13, [sp, 128]; ldp d14, d15, [sp, 144]\n"
        "ldp d8, d9, [sp, 96]; ldp d10, d11, [sp, 112]\n"
        "ldp x23, x24, [sp, 48]; ldp x25, x26, [sp, 64]; ldp x27, x28, [sp, 80]\n"
        "ldp x19, x20, [sp, 16]; ldp x21, x22, [sp, 32]; ldp x29, x30, [sp], 160; ret\n");

enum { FRAME_WORDS = 20, RETURN_WORD = 1 };

static inline uint64_t exchange_float_mode(uint64_t mode) {
    uint64_t before;
    __asm__ volatile("mrs %0, fpcr; msr fpcr, %1" : "=&r"(before) : "r"(mode));
    return before;
}

enum { IEEE_MODE = 0, FLUSHING_MODE = 1 << 24 };

#endif

/* A stack that starts a function, which must never return, when it is first resumed. */
static inline void *prepare_stack(void *top, void (*function)(void)) {
    void **frame = (void **)top - FRAME_WORDS;
    frame[RETURN_WORD] = (void *)function;
    return frame;
}
