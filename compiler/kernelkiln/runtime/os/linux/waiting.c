#define _GNU_SOURCE
#include "os/waiting.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

void kk_wait_while(_Atomic uint32_t *word, uint32_t value) {
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, NULL, NULL, 0);
}

void kk_wake_one(_Atomic uint32_t *word) {
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}
