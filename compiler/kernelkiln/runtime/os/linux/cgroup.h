/* A container's or a service's quota of CPU time. */
#pragma once

#include <stdint.h>

/* In whole CPUs, rounded up. INT64_MAX if there is none, or if it cannot be read. */
int64_t kk_cgroup_cpus(void);
