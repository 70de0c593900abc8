/* Loads a variant's best image for a device, and launches its kernels. */
#pragma once

#include "core/call.h"
#include "gpu/state.h"

/* Loads now what the first launch would, since a capture forbids that. */
bool kk_gpu_preload(kk_call *call, const kk_gpu_module *module);
/* `is_reached` if the place is the thread's current one. If not, only host memory is freed. */
void kk_gpu_unload_modules(kk_place *place, bool is_reached);
