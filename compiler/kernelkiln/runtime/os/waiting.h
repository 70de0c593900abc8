/* Sleeping until another thread changes a word of memory. */
#pragma once

#include <stdint.h>

/* Returns at once if the word has another value. It may also return for no reason. */
void kk_wait_while(_Atomic uint32_t *word, uint32_t value);
/* Wakes one of the threads that wait on the word. */
void kk_wake_one(_Atomic uint32_t *word);
