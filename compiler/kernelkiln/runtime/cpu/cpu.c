/* Chooses the ISA level and the number of threads, once, when the library is loaded. */
#include "cpu/cpu.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/integers.h"
#include "core/library.h"
#include "cpu/cpuid.h"
#include "os/process.h"
#include "os/topology.h"

#define LAST_TO_SECOND_CACHE 32

kk_cpu_info kk_cpu;

static const char *const level_names[] = {KK_CPU_TARGETS};

#define LEVEL_COUNT ((int)(sizeof level_names / sizeof *level_names))

#if defined(__x86_64__)
#define AVX_REGISTERS 0x06
#define AVX512_REGISTERS 0xE6
#define ZEN_3_AND_4 0x19

/* CPUID says what the chip has. XCR0 says which of its registers the system saves. */
typedef struct {
    unsigned basic, structured, extended, saved;
} features;

static bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

static int level_of(features found) {
    unsigned basic = KK_HAS_SSE3 | KK_HAS_SSSE3 | KK_HAS_SSE4_1 | KK_HAS_SSE4_2 | KK_HAS_POPCNT |
                     KK_HAS_MOVBE | KK_HAS_AVX | KK_HAS_FMA | KK_HAS_F16C;
    if (!has_all(found.basic, basic) ||
        !has_all(found.structured, KK_HAS_AVX2 | KK_HAS_BMI | KK_HAS_BMI2) ||
        !has_all(found.extended, KK_HAS_LZCNT) || !has_all(found.saved, AVX_REGISTERS))
        return 0;
    unsigned avx512 =
        KK_HAS_AVX512F | KK_HAS_AVX512DQ | KK_HAS_AVX512CD | KK_HAS_AVX512BW | KK_HAS_AVX512VL;
    return has_all(found.structured, avx512) && has_all(found.saved, AVX512_REGISTERS) ? 2 : 1;
}

static int supported_level(void) {
    features found = {kk_cpuid(1).ecx, kk_cpuid(7).ebx, kk_cpuid(0x80000001).ecx, 0};
    unsigned unused;
    /* Volatile, so that it is not moved to where it would trap. */
    if (found.basic & KK_HAS_OSXSAVE)
        __asm__ volatile("xgetbv" : "=a"(found.saved), "=d"(unused) : "c"(0));
    return level_of(found);
}

static bool is_zen_3_or_4(void) {
    unsigned vendor = kk_cpuid(0).ebx, signature = kk_cpuid(1).eax;
    unsigned family = (signature >> 8 & 0xF) + (signature >> 20 & 0xFF);
    return vendor == KK_VENDOR_AMD && family == ZEN_3_AND_4;
}
#else
static int supported_level(void) { return 0; }
static bool is_zen_3_or_4(void) { return false; }
#endif

/* In either case. */
static bool names_level(const char *text, int level) {
    const char *name = level_names[level];
    while (*name && tolower((unsigned char)*text) == *name) text++, name++;
    return !*text && !*name;
}

static void choose_level(void) {
    const char *cap = getenv("KERNELKILN_CPU");
    int allowed = LEVEL_COUNT - 1;
    while (cap && *cap && allowed >= 0 && !names_level(cap, allowed)) allowed--;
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
        kk_cpu.threads = kk_min(kk_allowed_cpus(), kk_quota_of_cpus());
    }
    kk_cpu.threads = kk_max(1, kk_min(kk_cpu.threads, KK_MAX_THREADS));
}

static void measure_caches(void) {
    int64_t bytes[KK_CACHE_LEVELS] = {32 << 10, 512 << 10, 16 << 20};
    kk_read_cache_sizes(bytes);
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
