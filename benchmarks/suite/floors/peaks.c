/* The most bytes a second that all CPUs together put through each kind of vector instruction. */
#ifdef __AVX2__
#include "team.h"

#ifdef __AVX512DQ__
#define WIDTH 64
#else
#define WIDTH 32
#endif

enum { COPIES = 64, ITERATIONS = 1 << 13 };

static double bytes_a_second(team_work *run) {
    return (double)team_size() * ITERATIONS * COPIES * WIDTH / team_fastest(run, 0);
}

/* No copy waits for another. %2 holds ones, the quickest case of any divider. */
#define PEAK(kind, element, instruction)                                                           \
    static void run_##kind(const void *job, int thread, int threads) {                             \
        typedef element vector __attribute__((vector_size(WIDTH)));                                \
        vector result, memory = {0}, ones = (vector){0} + 1;                                       \
        for (int i = 0; i < ITERATIONS; i++)                                                       \
            __asm__ volatile(".rept %c4\n" instruction "\n.endr"                                   \
                             : "=&x"(result), "+m"(memory)                                         \
                             : "x"(ones), "x"(-ones), "i"(COPIES));                                \
    }                                                                                              \
    double peak_##kind(void) { return bytes_a_second(run_##kind); }

PEAK(any, float, "vandps %2, %3, %0")
PEAK(add, float, "vaddps %2, %2, %0")
PEAK(multiply, float, "vmulps %2, %2, %0")
PEAK(divide_f32, float, "vdivps %2, %2, %0")
PEAK(divide_f64, double, "vdivpd %2, %2, %0")
PEAK(root_f32, float, "vsqrtps %2, %0")
PEAK(root_f64, double, "vsqrtpd %2, %0")
PEAK(load, float, "vmovaps %1, %0")
PEAK(store, float, "vmovaps %2, %1")
#endif
