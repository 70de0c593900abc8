/* Device memory: allocations in stream order, a call's temporaries, and constants. */
#pragma once

#include "core/call.h"

/* A temporary ends with the call at the latest; other memory is the caller's. */
char *kk_gpu_allocate(kk_call *call, int64_t bytes);
void kk_gpu_free(const kk_call *call, char *data);
char *kk_gpu_temporary(kk_call *call, int64_t bytes);
void kk_gpu_end_temporary(kk_call *call, char *data);
void kk_gpu_free_temporaries(const kk_call *call);
