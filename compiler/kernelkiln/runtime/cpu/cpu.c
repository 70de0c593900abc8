/* Chooses the ISA level and the number of threads, once, when the library is loaded. */
#define _GNU_SOURCE
#include "cpu/cpu.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "core/call.h"
#include "os/cgroup.h"
#include "os/hooks.h"

#define MOST_CPUS 8192 /* that Linux can be built for */
#define LAST_TO_SECOND_CACHE 32

kk_cpu_info kk_cpu;

static const char *const level_names[] = {KK_CPU_TARGETS};

#define LEVEL_COUNT ((int)(sizeof level_names / sizeof *level_names))

#if defined(__x86_64__)
#include <cpuid.h>

#define AVX_REGISTERS 0x06
#define AVX512_REGISTERS 0xE6
#define ZEN_3_AND_4 0x19

/* CPUID says what the chip has. XCR0 says which of its registers the system saves. */
typedef struct {
    unsigned basic, structured, extended, saved;
} features;

static bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

static int level_of(features found) {
    unsigned basic = bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_MOVBE |
                     bit_AVX | bit_FMA | bit_F16C;
    if (!has_all(found.basic, basic) || !has_all(found.structured, bit_AVX2 | bit_BMI | bit_BMI2) ||
        !has_all(found.extended, bit_LZCNT) || !has_all(found.saved, AVX_REGISTERS))
        return 0;
    unsigned avx512 = bit_AVX512F | bit_AVX512DQ | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL;
    return has_all(found.structured, avx512) && has_all(found.saved, AVX512_REGISTERS) ? 2 : 1;
}

static int supported_level(void) {
    features found = {0};
    unsigned unused;
    __cpuid(1, unused, unused, found.basic, unused);
    __get_cpuid_count(7, 0, &unused, &found.structured, &unused, &unused);
    __get_cpuid(0x80000001, &unused, &unused, &found.extended, &unused);
    /* Volatile, so that it is not moved to where it would trap. */
    if (found.basic & bit_OSXSAVE)
        __asm__ volatile("xgetbv" : "=a"(found.saved), "=d"(unused) : "c"(0));
    return level_of(found);
}

static bool is_zen_3_or_4(void) {
    unsigned vendor, signature, unused;
    __cpuid(0, unused, vendor, unused, unused);
    __cpuid(1, signature, unused, unused, unused);
    unsigned family = (signature >> 8 & 0xF) + (signature >> 20 & 0xFF);
    return vendor == signature_AMD_ebx && family == ZEN_3_AND_4;
}
#else
static int supported_level(void) { return 0; }
static bool is_zen_3_or_4(void) { return false; }
#endif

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
    kk_cpu.has_wide_cores = usable >= KK_WIDE_LEVEL;
    kk_cpu.finds_many_streams = kk_cpu.has_wide_cores && is_zen_3_or_4();
    for (kk_cpu.level = usable; kk_cpu.level >= 0; kk_cpu.level--) {
        kk_cpu.target = level_names[kk_cpu.level];
        if (kk_this_library.cpu_levels >> kk_cpu.level & 1) return;
    }
    snprintf(kk_cpu.problem, sizeof kk_cpu.problem,
             "%.100s has no code for %s, the highest level that can run here; add that target",
             kk_this_library.name, level_names[usable]);
}

int64_t kk_allowed_cpus(void) {
    cpu_set_t allowed[MOST_CPUS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof allowed, allowed)) return sysconf(_SC_NPROCESSORS_ONLN);
    return CPU_COUNT_S(sizeof allowed, allowed);
}

static void choose_threads(void) {
    const char *stated = getenv("KERNELKILN_NUM_THREADS");
    kk_cpu.threads_are_stated = stated && *stated;
    if (kk_cpu.threads_are_stated) {
        char *end;
        kk_cpu.threads = strtoll(stated, &end, 10);
        if (*end || kk_cpu.threads < 1)
            snprintf(kk_cpu.problem, sizeof kk_cpu.problem,
                     "KERNELKILN_NUM_THREADS is '%.60s'; expected a positive integer", stated);
    } else {
        /* With more threads than its quota, the whole process gets throttled. */
        kk_cpu.threads = kk_min(kk_allowed_cpus(), kk_cgroup_cpus());
    }
    kk_cpu.threads = kk_max(1, kk_min(kk_cpu.threads, KK_MAX_THREADS));
}

static long read_cache_fact(int index, const char *name) {
    char path[96];
    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu0/cache/index%d/%s", index, name);
    FILE *file = fopen(path, "re");
    long number = 0;
    if (file && fscanf(file, "%ld", &number) != 1) number = 0;
    if (file) fclose(file);
    return number;
}

/* sysconf knows nothing of ARM's caches, and on AMD adds up third ones that no core shares. */
static void measure_caches(void) {
    int64_t bytes[] = {32 << 10, 512 << 10, 16 << 20}, last_found = 0;
    long level;
    for (int index = 0; (level = read_cache_fact(index, "level")) >= 1 && level <= 3; index++) {
        /* The cache for data is listed before that for instructions. */
        int64_t kibibytes = level > last_found ? read_cache_fact(index, "size") : 0;
        if (kibibytes > 0) bytes[level - 1] = kibibytes << 10;
        last_found = level;
    }
    kk_cpu.first_cache_bytes = bytes[0];
    kk_cpu.second_cache_bytes = bytes[1];
    /* A far larger one is shared by so many cores that a few can count on only a part of it. */
    kk_cpu.last_cache_bytes = kk_min(bytes[2], LAST_TO_SECOND_CACHE * bytes[1]);
}

KK_ON_LOAD examine_machine(void) {
    choose_level();
    choose_threads();
    measure_caches();
}
