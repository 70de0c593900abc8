/* Where the host waits for the device. */
#pragma once

#include "core/call.h"

/* Waits for the call's stream, and fails the call with any verdict that has come in. */
bool kk_gpu_synchronize(kk_call *call);
/* Waits if the program has failed, or has queued a loop that only Ctrl-C might end. */
void kk_gpu_end_program(kk_call *call);
/* For each turn of a loop. It waits now and then, so that the loop learns of a failed check. */
void kk_gpu_count_turn(kk_call *call);
