/* Host memory: a call's temporary buffers, and scratch space that is kept between calls. */
#define _GNU_SOURCE
#include "scratch.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#define HUGE_PAGE (INT64_C(2) << 20)
#define KEPT_SCRATCH_BLOCKS 8
#define LARGEST_KEPT_SCRATCH (INT64_C(32) << 20)

struct kk_block {
    _Alignas(KK_ALIGNMENT) kk_block *next;
    kk_block **link; /* whatever points to this one */
    int64_t bytes;
    void *borrowed; /* what the caller's allocator gave for it; else null */
};

void *kk_allocate(int64_t bytes) {
    /* A large array takes several times longer to fault in through small pages than to fill. */
    bool is_large = bytes >= 2 * HUGE_PAGE;
    void *memory;
    if (posix_memalign(&memory, is_large ? HUGE_PAGE : KK_ALIGNMENT, (size_t)kk_max(bytes, 1)))
        return NULL;
    if (is_large) madvise(memory, (size_t)bytes, MADV_HUGEPAGE);
    return memory;
}

void *kk_allocate_with(const kk_context *context, int64_t bytes) {
    const kk_allocator *own = &context->allocator;
    if (!own->allocate) return kk_allocate(bytes);
    return own->allocate(own->user, (size_t)kk_max(bytes, 1), context->stream);
}

void kk_release_with(const kk_context *context, void *pointer) {
    if (!context || !context->allocator.release)
        free(pointer);
    else if (pointer)
        context->allocator.release(context->allocator.user, pointer, context->stream);
}

static kk_block *new_block(kk_call *call, int64_t bytes) {
    int64_t header = sizeof(kk_block);
    kk_block *block = bytes <= INT64_MAX - header ? kk_allocate(header + bytes) : NULL;
    if (block)
        *block = (kk_block){.bytes = bytes};
    else
        kk_fail_no_memory(call, bytes);
    return block;
}

/* The caller's allocator need not align as well as ours. */
static kk_block *borrow_block(kk_call *call, int64_t bytes) {
    int64_t extra = sizeof(kk_block) + KK_ALIGNMENT - 1;
    char *memory =
        bytes <= INT64_MAX - extra ? kk_allocate_with(call->context, extra + bytes) : NULL;
    if (!memory) return kk_fail_no_memory(call, bytes), NULL;
    kk_block *block = (kk_block *)(memory + -(uintptr_t)memory % KK_ALIGNMENT);
    *block = (kk_block){.bytes = bytes, .borrowed = memory};
    return block;
}

static void *adopt(kk_call *call, kk_block *block) {
    if (!block) return NULL;
    block->next = call->blocks;
    block->link = &call->blocks;
    if (block->next) block->next->link = &block->next;
    call->blocks = block;
    return block + 1;
}

void *kk_call_allocate(kk_call *call, int64_t bytes) { return adopt(call, new_block(call, bytes)); }

static void free_block(kk_call *call, kk_block *block) {
    *block->link = block->next;
    if (block->next) block->next->link = block->link;
    block->borrowed ? kk_release_with(call->context, block->borrowed) : free(block);
}

void kk_call_free_all(kk_call *call) {
    while (call->blocks) free_block(call, call->blocks);
}

char *ral_alloc_cpu(kk_call *call, int64_t bytes) {
    if (call->status) return NULL;
    return adopt(call, (call->context->allocator.allocate ? borrow_block : new_block)(call, bytes));
}

void ral_dealloc_cpu(kk_call *call, char *data) {
    if (!call->status) free_block(call, (kk_block *)data - 1);
}

char *ral_constant_cpu(kk_call *call, const void *data, int64_t bytes) {
    (void)call, (void)bytes;
    return (char *)data;
}

/* No lock guards these, so they are as usable after `fork` as before. */
static kk_block *_Atomic kept[KEPT_SCRATCH_BLOCKS];

char *kk_scratch_acquire(kk_call *call, int64_t bytes) {
    kk_block *block = NULL;
    for (int i = 0; i < KEPT_SCRATCH_BLOCKS && !block; i++) block = atomic_exchange(&kept[i], NULL);
    if (!block || block->bytes < bytes) {
        free(block);
        block = new_block(call, bytes);
    }
    return block ? (char *)(block + 1) : NULL;
}

void kk_scratch_release(char *scratch) {
    kk_block *block = (kk_block *)scratch - 1;
    for (int i = 0; i < KEPT_SCRATCH_BLOCKS && block && block->bytes <= LARGEST_KEPT_SCRATCH; i++)
        block = atomic_exchange(&kept[i], block);
    free(block);
}

__attribute__((destructor)) static void free_kept_scratch(void) {
    for (int i = 0; i < KEPT_SCRATCH_BLOCKS; i++) free(atomic_exchange(&kept[i], NULL));
}
