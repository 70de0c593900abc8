/* Keeps the application's signals away from the library's threads. */
#pragma once

#include <stdint.h>

/* Room for the system's set of signals. */
typedef struct {
    uint64_t opaque[16];
} kk_signal_mask;

/* Blocks all but faults, for this thread and for those that it starts meanwhile. */
void kk_block_signals(kk_signal_mask *former);
void kk_restore_signals(const kk_signal_mask *former);
