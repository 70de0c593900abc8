#include "os/signals.h"

#include <signal.h>
#include <stddef.h>

_Static_assert(sizeof(sigset_t) <= sizeof(kk_signal_mask), "a set of signals does not fit");

/* If a thread caused a fault that it had blocked, the process would die without the application's
   handler being run. */
void kk_block_signals(kk_signal_mask *former) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t blocked;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, (sigset_t *)former);
}

void kk_restore_signals(const kk_signal_mask *former) {
    pthread_sigmask(SIG_SETMASK, (const sigset_t *)former, NULL);
}
