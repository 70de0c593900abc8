/* The body of every flat entry point: contiguous buffers of the caller's, and their extents. */
#include <inttypes.h>

#include "core/call.h"
#include "core/describe.h"
#include "core/layout.h"
#include "core/status.h"
#include "core/types.h"
#include "entry/arrays.h"
#include "entry/run.h"

static bool has_batch(const kk_variant *variant) {
    for (int64_t i = 0; i < variant->parameter_count; i++)
        if (variant->parameters[i].passing == KK_PASS_UNRANKED) return true;
    return false;
}

static bool check_extent(kk_call *call, const char *name, int64_t extent) {
    return extent >= 0 ||
           kk_fail(call, KK_WRONG_SHAPE, "%s is %" PRId64 "; it cannot be negative", name, extent);
}

/* The one axis that stands for `...` is `batch` long. */
static bool describe_argument(kk_call *call, int64_t index, void **word, int64_t batch,
                              const int64_t *symbols, kk_buffer *buffer) {
    const kk_parameter *parameter = &call->variant->parameters[index];
    int64_t lead = parameter->passing == KK_PASS_UNRANKED;
    void *data = kk_is_by_value(parameter) ? word : *word;
    if (!kk_call_describe(call, index, buffer, data, lead + parameter->rank)) return false;
    if (lead) buffer->sizes[0] = batch;
    for (int64_t axis = 0; axis < parameter->rank; axis++) {
        int64_t extent = parameter->extents[axis];
        buffer->sizes[lead + axis] = extent < 0 ? symbols[-1 - extent] : extent;
    }
    kk_make_dense(call, buffer, kk_types[parameter->type].size);
    return !call->status;
}

static bool describe_all(kk_call *call, void **words, kk_buffer *arrays) {
    const kk_variant *variant = call->variant;
    int64_t count = variant->parameter_count + variant->result_count;
    const int64_t *symbols = words ? (const int64_t *)&words[count] : NULL;
    int64_t batch = has_batch(variant) ? *symbols++ : 1;
    check_extent(call, "batch", batch);
    for (int64_t i = 0; i < variant->symbol_count; i++)
        check_extent(call, variant->symbols[i], symbols[i]);
    for (int64_t i = 0; i < variant->parameter_count && !call->status; i++)
        describe_argument(call, i, &words[i], batch, symbols, &arrays[i]);
    for (int64_t i = variant->parameter_count; i < count && !call->status; i++) {
        const kk_parameter *result = &variant->parameters[i];
        int64_t most_axes = result->rank + (result->passing == KK_PASS_UNRANKED);
        kk_call_describe(call, i, &arrays[i], words[i], most_axes);
    }
    return !call->status;
}

/* For a program that cannot tell its results' shapes before it works. Until it does, they are
   described as empty. */
static kk_status call_without_shapes(const kk_variant *variant, kk_context *context,
                                     const kk_buffer *arrays) {
    static int64_t zero;
    kk_call call;
    if (kk_call_begin_with_arguments(&call, variant, context, arrays)) {
        for (int64_t i = 0; i < variant->result_count; i++) {
            kk_buffer empty = {arrays[variant->parameter_count + i].data, 1, 0, &zero, &zero};
            call.results[i] = (kk_result){.buffer = empty, .is_given = true, .lacks_shape = true};
        }
    }
    kk_call_run(&call);
    kk_call_end(&call);
    return kk_report_call(&call);
}

/* `words` has the arguments, the results, `batch` if there is `...`, and then the named extents. */
kk_status kk_call_flat(const kk_variant *variant, kk_context *context, void **words) {
    int64_t count = variant->parameter_count + variant->result_count;
    kk_buffer arrays[count + 1];
    kk_call scratch;
    kk_status status;
    if (!kk_call_begin(&scratch, variant, context) || !describe_all(&scratch, words, arrays)) {
        status = kk_report(scratch.status, scratch.message);
    } else if (variant->sized_by == KK_SIZED_BY_DATA) {
        status = call_without_shapes(variant, context, arrays);
    } else if (!(status = kk_api_kernelkiln_shapes(context, variant, arrays))) {
        for (int64_t i = variant->parameter_count; i < count; i++)
            kk_make_dense(&scratch, &arrays[i], kk_types[variant->parameters[i].type].size);
        status = kk_api_kernelkiln_call(context, variant, arrays, NULL);
    }
    kk_call_end(&scratch);
    return status;
}
