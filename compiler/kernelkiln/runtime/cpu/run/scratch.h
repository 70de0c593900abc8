/* Scratch space for the threads of one dispatch. In a steady state it costs no allocation. */
#pragma once

#include "core/call.h"

char *kk_scratch_acquire(kk_call *call, int64_t bytes);
void kk_scratch_release(char *scratch);
