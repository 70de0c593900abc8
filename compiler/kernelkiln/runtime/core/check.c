#include "core/check.h"

#include <inttypes.h>

#include "core/integers.h"
#include "core/status.h"
#include "core/written.h"

#define ADDRESS_SPACE (UINT64_C(1) << 57) /* the widest that any machine has */

typedef struct {
    int64_t parameter, axis;
} place;

/* As the signature counts it: from the end if there is `...`. */
static int64_t shown_axis(const kk_call *call, place at) {
    const kk_parameter *parameter = &call->variant->parameters[at.parameter];
    return parameter->passing == KK_PASS_UNRANKED ? at.axis - parameter->rank : at.axis;
}

static int64_t size_at(const kk_call *call, place at) {
    const kk_buffer *buffer = &call->arguments[at.parameter];
    return buffer->sizes[buffer->lead + at.axis];
}

static bool check_named_axes(kk_call *call) {
    const kk_variant *variant = call->variant;
    place first[variant->symbol_count + 1];
    int64_t seen = 0; /* Symbols are numbered in order of first appearance. */
    for (place at = {0, 0}; at.parameter < variant->parameter_count; at.parameter++) {
        const kk_parameter *parameter = &variant->parameters[at.parameter];
        for (at.axis = 0; at.axis < parameter->rank; at.axis++) {
            int64_t wanted = parameter->extents[at.axis], symbol = -1 - wanted;
            int64_t size = size_at(call, at);
            if (symbol == seen) {
                first[seen++] = at;
            } else if (symbol < 0 && size != wanted) {
                return kk_fail(call, KK_WRONG_SHAPE,
                               "%s.shape[%" PRId64 "] is %" PRId64 "; expected %" PRId64,
                               parameter->name, shown_axis(call, at), size, wanted);
            } else if (symbol >= 0 && size != size_at(call, first[symbol])) {
                place source = first[symbol];
                return kk_fail(call, KK_WRONG_SHAPE,
                               "%s.shape[%" PRId64 "] is %" PRId64 "; expected %s = %" PRId64
                               " from %s.shape[%" PRId64 "]",
                               parameter->name, shown_axis(call, at), size,
                               variant->symbols[symbol], size_at(call, source),
                               variant->parameters[source.parameter].name,
                               shown_axis(call, source));
            }
        }
    }
    return true;
}

static bool broadcasts(const kk_buffer *a, const kk_buffer *b) {
    for (int64_t back = 1; back <= kk_min(a->lead, b->lead); back++) {
        int64_t x = a->sizes[a->lead - back], y = b->sizes[b->lead - back];
        if (x != y && x != 1 && y != 1) return false;
    }
    return true;
}

static bool check_leads(kk_call *call) {
    const kk_parameter *parameters = call->variant->parameters;
    for (int64_t i = 1; i < call->variant->parameter_count; i++) {
        for (int64_t j = 0; call->arguments[i].lead && j < i; j++) {
            const kk_buffer *a = &call->arguments[j], *b = &call->arguments[i];
            if (!broadcasts(a, b))
                return kk_fail(call, KK_WRONG_SHAPE,
                               "the leading axes of %s, %s, do not broadcast with those of %s, %s",
                               parameters[i].name, kk_spell_shape(b->lead, b->sizes).text,
                               parameters[j].name, kk_spell_shape(a->lead, a->sizes).text);
        }
    }
    return true;
}

bool kk_check_arguments(kk_call *call) {
    return check_named_axes(call) && check_leads(call) &&
           (!call->variant->written_count || kk_check_written_shapes(call));
}

bool kk_fail_wrong_rank(kk_call *call, const kk_parameter *parameter, int64_t rank) {
    bool is_open = parameter->passing == KK_PASS_UNRANKED,
         is_excess = is_open && rank > KK_MAX_RANK;
    const char *bound = is_excess ? "at most " : is_open ? "at least " : "";
    return kk_fail(call, KK_WRONG_SHAPE, "%s.ndim is %" PRId64 "; expected %s%" PRId64,
                   parameter->name, rank, bound, is_excess ? KK_MAX_RANK : parameter->rank);
}

static bool is_within_reach(const kk_buffer *buffer) {
    uint64_t room = ADDRESS_SPACE;
    for (int64_t axis = 0; axis < buffer->rank; axis++) {
        int64_t stride = buffer->strides[axis];
        uint64_t step = stride < 0 ? -(uint64_t)stride : (uint64_t)stride, reach;
        if (__builtin_mul_overflow(step, buffer->sizes[axis] - 1, &reach) || reach > room)
            return false;
        room -= reach;
    }
    return true;
}

bool kk_check_buffer(kk_call *call, int64_t parameter, const kk_buffer *buffer) {
    const char *name = call->variant->parameters[parameter].name;
    bool is_empty = false;
    for (int64_t axis = 0; axis < buffer->rank; axis++) {
        int64_t extent = buffer->sizes[axis];
        if (extent < 0)
            return kk_fail(call, KK_WRONG_SHAPE,
                           "%s.shape[%" PRId64 "] is %" PRId64 "; it cannot be negative", name,
                           axis, extent);
        is_empty |= extent == 0;
    }
    if (is_empty) return true;
    if (!is_within_reach(buffer)) return kk_fail_out_of_reach(call, name);
    return buffer->data || kk_fail(call, KK_BAD_ARGUMENT, "the data of %s is null", name);
}

void ral_assert(kk_call *call, int64_t value, const char *message) {
    if (value < 0) kk_fail(call, KK_WRONG_SHAPE, "%s", message);
}

void ral_check(kk_call *call, int64_t is_bad, int64_t status, const char *message) {
    if (is_bad) kk_fail(call, (kk_status)status, "%s", message);
}
