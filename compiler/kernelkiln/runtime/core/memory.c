#include "core/memory.h"

#include "core/integers.h"
#include "core/status.h"
#include "os/memory.h"

struct kk_block {
    _Alignas(KK_ALIGNMENT) kk_block *next;
    kk_block **link; /* whatever points to this one */
    void *borrowed;  /* what the caller's allocator gave for it; else null */
};

void *kk_allocate_with(const kk_context *context, int64_t bytes) {
    const kk_allocator *own = &context->allocator;
    if (!own->allocate) return kk_allocate(bytes);
    return own->allocate(own->user, (size_t)kk_max(bytes, 1), context->stream);
}

void kk_release_with(const kk_context *context, void *pointer) {
    if (!context || !context->allocator.release)
        kk_free(pointer);
    else if (pointer)
        context->allocator.release(context->allocator.user, pointer, context->stream);
}

/* The block joins the call's list, and its space follows it. */
static void *adopt(kk_call *call, kk_block *block, void *borrowed) {
    *block = (kk_block){call->blocks, &call->blocks, borrowed};
    if (block->next) block->next->link = &block->next;
    call->blocks = block;
    return block + 1;
}

void *kk_call_allocate(kk_call *call, int64_t bytes) {
    kk_block *block = kk_allocate(kk_saturated_sum(bytes, sizeof *block));
    if (!block) return kk_fail_no_memory(call, bytes), NULL;
    return adopt(call, block, NULL);
}

/* The caller's allocator need not align as well as ours. */
static void *borrow(kk_call *call, int64_t bytes) {
    int64_t extra = sizeof(kk_block) + KK_ALIGNMENT - 1;
    char *memory = kk_allocate_with(call->context, kk_saturated_sum(bytes, extra));
    if (!memory) return kk_fail_no_memory(call, bytes), NULL;
    return adopt(call, (kk_block *)(memory + -(uintptr_t)memory % KK_ALIGNMENT), memory);
}

static void free_block(kk_call *call, kk_block *block) {
    *block->link = block->next;
    if (block->next) block->next->link = block->link;
    block->borrowed ? kk_release_with(call->context, block->borrowed) : kk_free(block);
}

void kk_call_free_all(kk_call *call) {
    while (call->blocks) free_block(call, call->blocks);
}

char *ral_alloc_cpu(kk_call *call, int64_t bytes) {
    if (call->status) return NULL;
    return call->context->allocator.allocate ? borrow(call, bytes) : kk_call_allocate(call, bytes);
}

void ral_dealloc_cpu(kk_call *call, char *data) {
    if (!call->status) free_block(call, (kk_block *)data - 1);
}

char *ral_constant_cpu(kk_call *call, const void *data, int64_t bytes) {
    (void)call, (void)bytes;
    return (char *)data;
}
