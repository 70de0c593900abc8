/* Checks the arguments that a program changes. */
#pragma once

#include "core/call.h"

/* None may be broadcast. This looks only at shapes. */
bool kk_check_written_shapes(kk_call *call);
/* None may share memory with another argument, with a given result, or with itself. */
bool kk_check_written_memory(kk_call *call);
