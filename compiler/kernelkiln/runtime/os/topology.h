/* How many CPUs the process may use, and how large their caches are. */
#pragma once

#include <stdint.h>

#define KK_CACHE_LEVELS 3

/* How many CPUs the calling thread may run on now. */
int64_t kk_allowed_cpus(void);
/* The process's quota of CPU time, in whole CPUs, rounded up. INT64_MAX if none is known. */
int64_t kk_quota_of_cpus(void);
/* The size of each data cache that one core reaches, the nearest first. Where the system does not
   tell, the entry is left as it was. */
void kk_read_cache_sizes(int64_t bytes[KK_CACHE_LEVELS]);
