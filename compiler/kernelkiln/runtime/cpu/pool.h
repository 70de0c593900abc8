/* The library's persistent threads. */
#pragma once

#include "core/call.h"

typedef void (*kk_task)(const void *job, int64_t task, int64_t thread);

/* Runs every task once, on the caller and on up to `threads - 1` workers. The caller is thread 0.
   It never waits for a worker to wake, and runs alone if another caller has the pool. Once
   `watched` has failed, if it is not null, the remaining tasks are dropped. */
void kk_parallel(kk_call *watched, int64_t threads, int64_t tasks, kk_task run, const void *job);
