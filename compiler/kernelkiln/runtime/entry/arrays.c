/* `arrays` has one buffer for each parameter and then for each result. Their `lead` is ignored. A
   scalar is a rank-0 array in host memory. */
#include "entry/arrays.h"

#include <string.h>

#include "core/check.h"
#include "core/describe.h"
#include "core/status.h"
#include "entry/run.h"

/* Not a failure: it ends a program once that has told the shapes of its results. */
#define SHAPES_KNOWN (-1)

typedef struct {
    kk_call call;
    kk_buffer *results;
    int64_t unknown;
} shapes_call;

static bool receive(kk_call *call, int64_t parameter, kk_buffer *buffer, const kk_buffer *given) {
    return kk_call_describe_as(call, parameter, buffer, given) &&
           kk_check_buffer(call, parameter, buffer);
}

bool kk_call_begin_with_arguments(kk_call *call, const kk_variant *variant,
                                  const kk_context *context, const kk_buffer *arrays) {
    bool is_ready = kk_call_begin(call, variant, context);
    for (int64_t i = 0; is_ready && i < variant->parameter_count; i++)
        is_ready = receive(call, i, &call->arguments[i], &arrays[i]);
    return is_ready;
}

void kk_call_begin_with(kk_call *call, const kk_variant *variant, const kk_context *context,
                        const kk_buffer *arrays, const bool *is_on_host) {
    bool is_ready = kk_call_begin_with_arguments(call, variant, context, arrays);
    for (int64_t i = 0; is_ready && i < variant->result_count; i++) {
        int64_t parameter = variant->parameter_count + i;
        call->results[i].is_given = true;
        is_ready = receive(call, parameter, &call->results[i].buffer, &arrays[parameter]);
    }
    call->is_on_host = is_on_host;
}

/* Arrays are on the context's device, except those that `is_on_host` marks, if it is not null. */
kk_status kk_api_kernelkiln_call(kk_context *ctx, const kk_variant *variant,
                                 const kk_buffer *arrays, const void *is_on_host) {
    kk_call call;
    kk_call_begin_with(&call, variant, ctx, arrays, is_on_host);
    kk_call_run(&call);
    kk_call_end(&call);
    return kk_report_call(&call);
}

static char *note_shape(kk_call *call, int64_t index, int64_t bytes) {
    (void)bytes;
    shapes_call *own = (shapes_call *)call;
    const kk_buffer *found = &call->results[index].buffer;
    own->results[index].rank = found->rank;
    memcpy(own->results[index].sizes, found->sizes, (size_t)found->rank * sizeof(int64_t));
    if (--own->unknown == 0) call->status = SHAPES_KNOWN;
    return call->arena; /* Anything but null. A program asks for all results before it works. */
}

static void ask_program(kk_call *call) {
    if (call->variant->sized_by == KK_SIZED_BY_DATA) {
        kk_fail(call, KK_BAD_ARGUMENT,
                "the shapes of the results of %s depend on its data or its work, so only a call "
                "can tell them; use an entry point that allocates the results",
                call->variant->name);
        return;
    }
    const kk_program *program = call->variant->programs;
    while (!*program) program++; /* All give the same answer, and one of them was built. */
    call->wants_only_shapes = true;
    (*program)(call);
}

/* Checks the arguments, and sets each result's `rank` and `sizes`, which must have room for
   them. It reads no array, and needs neither a driver nor the compiler. */
kk_status kk_api_kernelkiln_shapes(kk_context *ctx, const kk_variant *variant, kk_buffer *arrays) {
    shapes_call own;
    own.results = arrays + variant->parameter_count, own.unknown = variant->result_count;
    kk_call *call = &own.call;
    (void)ctx; /* Shapes are the same on every device. */
    if (kk_call_begin_with_arguments(call, variant, NULL, arrays) && kk_check_arguments(call) &&
        own.unknown) {
        call->allocate_result = note_shape;
        ask_program(call);
    }
    kk_call_end(call);
    if (call->status == SHAPES_KNOWN) call->status = KK_OK;
    return kk_report_call(call);
}
