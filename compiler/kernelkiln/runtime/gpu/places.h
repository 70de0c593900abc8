/* Makes and destroys what the library keeps for each CUDA context or HIP device. */
#pragma once

#include "core/call.h"
#include "gpu/state.h"

/* For the call's device. Null after a failure. */
kk_place *kk_place_create(kk_call *call);
/* A stream that lasts as long as the place, to stand for the call's. Null after a failure. */
void *kk_place_lasting_stream(kk_call *call);
/* Frees only its device and pinned memory, as the process exits. Other threads may still use the
 * rest. */
void kk_place_free_memory(kk_place *place);
void kk_place_destroy(kk_place *place);
