/* Stands in for the runtime's scratch.c. A sanitizer does not see what generated code does, but a
   page that faults does. The memory is full of garbage, as reused memory would be. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/integers.h"
#include "core/status.h"
#include "cpu/run/scratch.h"
#include "os/memory.h"

static _Thread_local size_t room;

char *kk_scratch_acquire(kk_call *call, int64_t bytes) {
    int64_t page = getpagesize();
    room = (size_t)kk_round_up(bytes, page);
    char *start =
        mmap(NULL, room + 2 * (size_t)page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return kk_fail_no_memory(call, bytes), NULL;
    mprotect(start + page, room, PROT_READ | PROT_WRITE);
    memset(start + page, 0xFF, room);
    return start + page + room - kk_round_up(bytes, KK_ALIGNMENT);
}

void kk_scratch_release(char *scratch) {
    size_t page = (size_t)getpagesize();
    munmap(scratch - (uintptr_t)scratch % page - page, room + 2 * page);
}
