/* The most bytes a second that all CPUs together put through each kind of vector instruction. */
#ifdef __AVX2__
#include "team.h"

#ifdef __AVX512DQ__
#define WIDTH 64
#else
#define WIDTH 32
#endif

enum { COPIES = 16, ITERATIONS = 1 << 15 };

static double bytes_a_second(team_work *run) {
    return (double)team_size() * ITERATIONS * COPIES * WIDTH / team_fastest(run, 0);
}

/* No copy waits for another. %1 holds ones, the quickest case of any divider,
   and %2 is memory that stays in the first cache. */
#define PEAK(kind, element, instruction)                                                           \
    static void run_##kind(const void *job, int thread, int threads) {                             \
        typedef element vector __attribute__((vector_size(WIDTH)));                                \
        vector result, ones = (vector){0} + 1, memory[COPIES] = {0};                               \
        for (int i = 0; i < ITERATIONS; i++)                                                       \
            __asm__ volatile(".set at, 0\n.rept %c3\n" instruction "\n.set at, at + %c4\n.endr"    \
                             : "=&x"(result)                                                       \
                             : "x"(ones), "r"(memory), "i"(COPIES), "i"(WIDTH), "x"(-ones)         \
                             : "memory");                                                          \
    }                                                                                              \
    double peak_##kind(void) { return bytes_a_second(run_##kind); }

PEAK(any, float, "vandps %1, %5, %0")
PEAK(add, float, "vaddps %1, %1, %0")
PEAK(multiply, float, "vmulps %1, %1, %0")
PEAK(divide_f32, float, "vdivps %1, %1, %0")
PEAK(divide_f64, double, "vdivpd %1, %1, %0")
PEAK(root_f32, float, "vsqrtps %1, %0")
PEAK(root_f64, double, "vsqrtpd %1, %0")
PEAK(load, float, "vmovaps at(%2), %0")
PEAK(store, float, "vmovaps %1, at(%2)")
#endif
