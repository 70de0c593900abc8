#include "core/memory.h"

#include "core/integers.h"
#include "core/status.h"
#include "os/memory.h"

/* A loop may allocate in every turn, and malloc takes longer than a small temporary's work. So such
   blocks have sizes of 2^n, and wait in the call for their next use. */
#define LARGEST_SPARE 8192
/* malloc keeps what is smaller. */
#define SMALLEST_IN_WORKSPACE (64 << 10)

struct kk_block {
    _Alignas(KK_ALIGNMENT) kk_block *next;
    kk_block **link;     /* whatever points to this one */
    void *whole;         /* what it lies in, to be given back; null in the workspace */
    int64_t spare_bytes; /* its size, if it becomes a spare when it is given back; else 0 */
    kk_block *next_spare;
    kk_lot lot;       /* of no bytes, unless it is large */
    bool is_borrowed; /* from the caller's allocator */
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
static void *adopt(kk_call *call, kk_block *block, void *whole) {
    *block = (kk_block){.next = call->blocks, .link = &call->blocks, .whole = whole};
    if (block->next) block->next->link = &block->next;
    call->blocks = block;
    return block + 1;
}

void *kk_call_allocate(kk_call *call, int64_t bytes) {
    void *whole;
    kk_block *block = kk_allocate_within(kk_saturated_sum(bytes, sizeof *block), &whole);
    if (!block) return kk_fail_no_memory(call, bytes), NULL;
    return adopt(call, block, whole);
}

/* The caller's allocator need not align as well as ours. */
static void *borrow(kk_call *call, int64_t bytes) {
    int64_t extra = sizeof(kk_block) + KK_ALIGNMENT - 1;
    char *memory = kk_allocate_with(call->context, kk_saturated_sum(bytes, extra));
    if (!memory) return kk_fail_no_memory(call, bytes), NULL;
    kk_block *space = adopt(call, (kk_block *)(memory + -(uintptr_t)memory % KK_ALIGNMENT), memory);
    space[-1].is_borrowed = true;
    return space;
}

static void free_block(kk_call *call, kk_block *block) {
    *block->link = block->next;
    if (block->next) block->next->link = block->link;
    if (block->lot.bytes) kk_workspace_give_back(&call->workspace, &block->lot);
    if (block->is_borrowed)
        kk_release_with(call->context, block->whole);
    else
        kk_free(block->whole);
}

void kk_call_free_all(kk_call *call) {
    call->spares = NULL;
    while (call->blocks) free_block(call, call->blocks);
    kk_workspace_close(&call->workspace);
}

static void *allocate_small(kk_call *call, int64_t bytes) {
    int64_t size = KK_ALIGNMENT;
    while (size < bytes) size *= 2;
    for (kk_block **link = &call->spares, *spare; (spare = *link); link = &spare->next_spare)
        if (spare->spare_bytes == size) return *link = spare->next_spare, spare + 1;
    kk_block *space = kk_call_allocate(call, size);
    if (space) space[-1].spare_bytes = size;
    return space;
}

static void *allocate_large(kk_call *call, int64_t bytes) {
    kk_lot lot = {.bytes =
                      kk_saturated_sum(bytes, sizeof(kk_block) + KK_ALIGNMENT) & -KK_ALIGNMENT};
    char *place = kk_workspace_find(&call->workspace, lot.bytes, &lot.offset);
    kk_block *space = place ? adopt(call, (kk_block *)place, NULL) : kk_call_allocate(call, bytes);
    if (!space) return NULL;
    space[-1].lot = lot;
    kk_workspace_take(&call->workspace, &space[-1].lot);
    return space;
}

char *ral_alloc_cpu(kk_call *call, int64_t bytes) {
    if (call->status) return NULL;
    if (call->context->allocator.allocate) return borrow(call, bytes);
    if (bytes >= SMALLEST_IN_WORKSPACE) return allocate_large(call, bytes);
    return bytes <= LARGEST_SPARE ? allocate_small(call, bytes) : kk_call_allocate(call, bytes);
}

void ral_dealloc_cpu(kk_call *call, char *data) {
    if (call->status) return;
    kk_block *block = (kk_block *)data - 1;
    if (block->spare_bytes)
        block->next_spare = call->spares, call->spares = block;
    else
        free_block(call, block);
}

char *ral_constant_cpu(kk_call *call, const void *data, int64_t bytes) {
    (void)call, (void)bytes;
    return (char *)data;
}
