#include "cpu/run/scratch.h"

#include <stdatomic.h>

#include "core/integers.h"
#include "core/status.h"
#include "cpu/machine.h"
#include "os/memory.h"
#include "os/process.h"

#define KEPT_BLOCKS 8

/* The space follows it. */
typedef struct {
    _Alignas(KK_ALIGNMENT) int64_t bytes;
} block;

/* No lock guards these, so they are as usable after `fork` as before. */
static block *_Atomic kept[KEPT_BLOCKS];

char *kk_scratch_acquire(kk_call *call, int64_t bytes) {
    block *found = NULL;
    for (int i = 0; i < KEPT_BLOCKS && !found; i++) found = atomic_exchange(&kept[i], NULL);
    if (!found || found->bytes < bytes) {
        kk_free(found);
        found = kk_allocate(kk_saturated_sum(bytes, sizeof *found));
        if (!found) return kk_fail_no_memory(call, bytes), NULL;
        found->bytes = bytes;
    }
    return (char *)(found + 1);
}

void kk_scratch_release(char *scratch) {
    block *spare = (block *)scratch - 1;
    int64_t largest = kk_cpu.machine.tuning->largest_kept_scratch;
    for (int i = 0; i < KEPT_BLOCKS && spare && spare->bytes <= largest; i++)
        spare = atomic_exchange(&kept[i], spare);
    kk_free(spare);
}

KK_ON_UNLOAD free_kept_blocks(void) {
    for (int i = 0; i < KEPT_BLOCKS; i++) kk_free(atomic_exchange(&kept[i], NULL));
}
