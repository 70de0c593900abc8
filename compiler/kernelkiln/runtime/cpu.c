/* Chooses the ISA level and the number of threads, once, when the library is loaded. */
#define _GNU_SOURCE
#include "cpu.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "call.h"

#define ASSUMED_LAST_CACHE_BYTES (16 << 20)

kk_cpu_info kk_cpu;

#if defined(__x86_64__)
#include <cpuid.h>

static const char *const level_names[] = {"x86-64", "x86-64-v3", "x86-64-v4"};

static bool has_all(uint64_t bits, uint64_t wanted) { return (bits & wanted) == wanted; }

static int supported_level(void) {
    unsigned basic, structured = 0, extended = 0, unused;
    __cpuid(1, unused, unused, basic, unused);
    __get_cpuid_count(7, 0, &unused, &structured, &unused, &unused);
    __get_cpuid(0x80000001, &unused, &unused, &extended, &unused);
    if (!has_all(basic, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_MOVBE |
                            bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C) ||
        !has_all(structured, bit_AVX2 | bit_BMI | bit_BMI2) || !has_all(extended, bit_LZCNT))
        return 0;
    /* CPUID says what the chip has; XCR0 says which registers the system saves. */
    unsigned saved;
    __asm__("xgetbv" : "=a"(saved), "=d"(unused) : "c"(0));
    if (!has_all(saved, 0x06)) return 0;
    unsigned avx512 = bit_AVX512F | bit_AVX512DQ | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL;
    return has_all(structured, avx512) && has_all(saved, 0xE6) ? 2 : 1;
}
#else
static const char *const level_names[] = {"aarch64"};

static int supported_level(void) { return 0; }
#endif

#define LEVEL_COUNT ((int)(sizeof level_names / sizeof *level_names))

static void choose_level(void) {
    const char *cap = getenv("KERNELKILN_CPU");
    int allowed = LEVEL_COUNT - 1;
    while (cap && *cap && allowed >= 0 && strcasecmp(cap, level_names[allowed])) allowed--;
    if (allowed < 0) {
        snprintf(
            kk_cpu.problem, sizeof kk_cpu.problem,
            "KERNELKILN_CPU is '%.60s', which is not a target of this architecture, such as %s",
            cap, level_names[0]);
        return;
    }
    int usable = (int)kk_min(allowed, supported_level());
    for (kk_cpu.level = usable; kk_cpu.level >= 0; kk_cpu.level--)
        if (kk_this_library.cpu_levels >> kk_cpu.level & 1) return;
    snprintf(kk_cpu.problem, sizeof kk_cpu.problem,
             "%.100s has no code for %s, the highest level that can run here; add that target",
             kk_this_library.name, level_names[usable]);
}

static int64_t read_pair(const char *path, long long *first, long long *second) {
    FILE *file = fopen(path, "re");
    if (!file) return 0;
    int count = fscanf(file, "%lld %lld", first, second);
    fclose(file);
    return count;
}

/* A container's quota. With more threads than that, the whole process gets throttled. */
static int64_t cgroup_cpus(void) {
    long long quota = 0, period = 0, unused;
    if (read_pair("/sys/fs/cgroup/cpu.max", &quota, &period) < 2) {
        read_pair("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", &quota, &unused);
        read_pair("/sys/fs/cgroup/cpu/cpu.cfs_period_us", &period, &unused);
    }
    return quota > 0 && period > 0 ? kk_ceil_div(quota, period) : KK_MAX_THREADS;
}

static void choose_threads(void) {
    const char *stated = getenv("KERNELKILN_NUM_THREADS");
    if (stated && *stated) {
        char *end;
        kk_cpu.threads = strtoll(stated, &end, 10);
        if (*end || kk_cpu.threads < 1)
            snprintf(kk_cpu.problem, sizeof kk_cpu.problem,
                     "KERNELKILN_NUM_THREADS is '%.60s'; expected a positive integer", stated);
    } else {
        cpu_set_t allowed;
        bool is_known = !sched_getaffinity(0, sizeof allowed, &allowed);
        int64_t cpus = is_known ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
        kk_cpu.threads = kk_min(cpus, cgroup_cpus());
    }
    kk_cpu.threads = kk_max(1, kk_min(kk_cpu.threads, KK_MAX_THREADS));
}

__attribute__((constructor)) static void examine_machine(void) {
    choose_level();
    choose_threads();
    int64_t cache = sysconf(_SC_LEVEL3_CACHE_SIZE);
    kk_cpu.last_cache_bytes = cache > 0 ? cache : ASSUMED_LAST_CACHE_BYTES;
}
