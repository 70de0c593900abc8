/* How the GPU vendors' software is installed on this system, and how it fares in a fork. */
#pragma once

#include <stdbool.h>

/* The names of each library, the newest version first. Null ends a list. */
extern const char *const kk_cuda_files[];
extern const char *const kk_cublas_files[];
extern const char *const kk_hip_files[];
extern const char *const kk_hipblas_files[];

/* Where ROCm is usually installed, and what to append to such a root to reach its libraries. */
extern const char kk_usual_rocm_root[], kk_rocm_library_folder[];

/* Whether this process was forked from one in which ROCm had started. It cannot use ROCm then. */
bool kk_rocm_is_inherited(void);
