/* The life of a call: set up, check, run the program, clean up. */
#pragma once

#include "core/call.h"

/* After `kk_call_begin`, the entry point fills in the arguments and any given results. */
bool kk_call_begin(kk_call *call, const kk_variant *variant, const kk_context *context);
void kk_call_run(kk_call *call);
void kk_call_end(kk_call *call);
/* Fails the call unless the variant was built for its device. */
bool kk_call_finds_program(kk_call *call, const kk_variant *variant);
