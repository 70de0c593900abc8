/* Finds the driver and the device that a call's context names, and turns the thread to it. */
#pragma once

#include "core/call.h"
#include "gpu/driver.h"
#include "gpu/state.h"

/* Makes that device the thread's current one, and sets `call->gpu`. */
bool kk_gpu_enter(kk_call *call, kk_gpu *gpu);
/* Undoes that, and is needed only if it succeeded. */
void kk_gpu_leave(kk_call *call);
/* Null if it has not been started, or only by the parent of this process. */
const kk_driver *kk_gpu_started_driver(const kk_context *context);
