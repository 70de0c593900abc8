#include "gpu/setup.h"

#include "os/process.h"
#include "os/threads.h"

static kk_lock lock;

void kk_gpu_begin_setup(void) { kk_lock_acquire(&lock); }
void kk_gpu_end_setup(void) { kk_lock_release(&lock); }

static void reset_lock(void) { kk_lock_init(&lock); }

KK_ON_LOAD make_lock(void) {
    reset_lock();
    kk_on_fork(reset_lock);
}
