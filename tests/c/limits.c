/* Prints how many threads a large call uses, on a pretended machine with 16 CPUs. The files of
   /proc/self come from the folder that PRETENDED_PROC names. */
#include "hard_use.h"

#include <sched.h>

FILE *fopen(const char *path, const char *mode) {
    char moved[4096];
    if (!strncmp(path, "/proc/self/", strlen("/proc/self/"))) {
        snprintf(moved, sizeof moved, "%s%s", getenv("PRETENDED_PROC"), strrchr(path, '/'));
        path = moved;
    }
    return FIND(RTLD_NEXT, fopen)(path, mode);
}

int sched_getaffinity(pid_t thread, size_t bytes, cpu_set_t *allowed) {
    CPU_ZERO_S(bytes, allowed);
    for (int cpu = 0; cpu < 16; cpu++) CPU_SET_S(cpu, bytes, allowed);
    return thread;
}

int main(void) {
    static float x[8 * ELEMENTS];
    REQUIRE(!hard_softmax(NULL, x, x, 8 * ROWS, COLUMNS));
    printf("%d\n", count_threads());
    return 0;
}
