/* Threads and locks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* It must stay where it is while the thread runs. */
typedef struct {
    void (*run)(void *argument);
    void *argument;
    uintptr_t handle;
} kk_thread;

/* False if the system refuses. Debuggers show the thread as "kernelkiln". */
bool kk_thread_start(kk_thread *thread, void (*run)(void *argument), void *argument);
void kk_thread_join(kk_thread *thread);
/* Offers the rest of this thread's time slice to another. */
void kk_thread_yield(void);
/* Whether this is the thread that the process began with. */
bool kk_thread_is_main(void);

/* Room for the system's mutex, which need not be recursive. */
typedef struct {
    uint64_t opaque[8];
} kk_lock;

/* In a forked child, this also frees a lock that another thread of the parent held. */
void kk_lock_init(kk_lock *lock);
void kk_lock_acquire(kk_lock *lock);
void kk_lock_release(kk_lock *lock);
