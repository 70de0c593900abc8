#include "core/written.h"

#include "core/integers.h"
#include "core/layout.h"
#include "core/status.h"
#include "core/types.h"

/* Slices and transposes of one array need a handful. Beyond this, two are taken to overlap. */
#define MOST_TRIALS 100000

typedef struct {
    int64_t step, most; /* it adds any multiple of `step`, up to `most` times that */
    int64_t reach, gcd; /* of this term and all the finer ones */
} term;

typedef struct {
    term terms[2 * KK_MAX_RANK + 1]; /* the coarsest first, and then one of zeros */
    int64_t count, slack, trials;
} sum;

static void add_axes(sum *own, const kk_buffer *buffer) {
    for (int64_t axis = 0; axis < buffer->rank; axis++) {
        term added = {.step = kk_abs(buffer->strides[axis]), .most = buffer->sizes[axis] - 1};
        if (!added.step || !added.most) continue;
        int64_t at = 0;
        while (at < own->count && own->terms[at].step > added.step) at++;
        if (at < own->count && own->terms[at].step == added.step) {
            own->terms[at].most += added.most;
            continue;
        }
        for (int64_t later = own->count++; later > at; later--)
            own->terms[later] = own->terms[later - 1];
        own->terms[at] = added;
    }
}

static int64_t gcd(int64_t a, int64_t b) { return b ? gcd(b, a % b) : a; }

/* Whether the terms from `first` on can add up to `target`, or to at most `slack` less. */
static bool may_reach(sum *own, const term *first, int64_t target) {
    if (!first->step) return target <= own->slack;
    if (target % first->gcd > own->slack) return false;
    int64_t least = target - own->slack - first[1].reach;
    for (int64_t times = kk_min(first->most, target / first->step);
         times >= 0 && times * first->step >= least; times--)
        if (++own->trials > MOST_TRIALS || may_reach(own, first + 1, target - times * first->step))
            return true;
    return false;
}

/* They share a byte if steps up from the start of one can meet steps down from the other's end. */
static bool may_overlap(const kk_buffer *a, int64_t a_size, const kk_buffer *b, int64_t b_size) {
    kk_footprint first = kk_footprint_of(a, a_size), second = kk_footprint_of(b, b_size);
    if (first.start >= second.end || second.start >= first.end) return false;
    sum own;
    own.count = own.trials = 0, own.slack = a_size + b_size - 2;
    add_axes(&own, a);
    add_axes(&own, b);
    own.terms[own.count] = (term){0};
    for (term *at = own.terms + own.count; at-- > own.terms;) {
        at->reach = at->step * at->most + at[1].reach;
        at->gcd = gcd(at->step, at[1].gcd);
    }
    return may_reach(&own, own.terms, (int64_t)(second.end - 1 - first.start));
}

/* Null for a scalar, which is read before anything is written, and for a result yet to be made. */
static const kk_buffer *array_at(const kk_call *call, int64_t index) {
    int64_t result = index - call->variant->parameter_count;
    if (result >= 0) return call->results[result].is_given ? &call->results[result].buffer : NULL;
    bool is_scalar = call->variant->parameters[index].passing == KK_PASS_SCALAR;
    return is_scalar ? NULL : &call->arguments[index];
}

static bool check_memory_of(kk_call *call, int64_t index) {
    const kk_variant *variant = call->variant;
    const kk_parameter *own = &variant->parameters[index];
    const kk_buffer *buffer = &call->arguments[index];
    int64_t size = kk_types[own->type].size;
    if (!kk_footprint_bytes(kk_footprint_of(buffer, size))) return true;
    if (kk_may_overlap_itself(buffer, size))
        return kk_fail(call, KK_BAD_ARGUMENT,
                       "the kernel changes %s, whose elements may share memory; pass a copy",
                       own->name);
    for (int64_t i = 0; i < variant->parameter_count + variant->result_count; i++) {
        const kk_parameter *other = &variant->parameters[i];
        const kk_buffer *array = i == index ? NULL : array_at(call, i);
        if (array && may_overlap(buffer, size, array, kk_types[other->type].size))
            return kk_fail(call, KK_BAD_ARGUMENT,
                           "the kernel changes %s, which overlaps %s; pass a copy of one of them",
                           own->name, other->name);
    }
    return true;
}

bool kk_check_written_memory(kk_call *call) {
    for (int64_t i = 0; i < call->variant->parameter_count; i++)
        if (call->variant->parameters[i].is_written && !check_memory_of(call, i)) return false;
    return true;
}

/* The two are known to broadcast. */
static bool would_stretch(const kk_buffer *own, const kk_buffer *other) {
    if (other->lead > own->lead) return true;
    for (int64_t back = 1; back <= other->lead; back++)
        if (own->sizes[own->lead - back] == 1 && other->sizes[other->lead - back] != 1) return true;
    return false;
}

bool kk_check_written_shapes(kk_call *call) {
    const kk_parameter *parameters = call->variant->parameters;
    for (int64_t i = 0; i < call->variant->parameter_count; i++) {
        if (!parameters[i].is_written || parameters[i].passing != KK_PASS_UNRANKED) continue;
        for (int64_t j = 0; j < call->variant->parameter_count; j++) {
            const kk_buffer *own = &call->arguments[i], *other = &call->arguments[j];
            if (would_stretch(own, other))
                return kk_fail(call, KK_WRONG_SHAPE,
                               "the kernel changes %s, so its leading axes, %s, cannot be "
                               "broadcast with those of %s, %s",
                               parameters[i].name, kk_spell_shape(own->lead, own->sizes).text,
                               parameters[j].name, kk_spell_shape(other->lead, other->sizes).text);
        }
    }
    return true;
}
