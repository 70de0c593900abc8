/* Runs deferred code for a parent library of another release, whose structs may differ from ours.

   The code gets an ordinary call of this runtime. Only its arrays, its context and its outcome pass
   through the parent, by the few means that abi/parent.py freezes. */
#include <string.h>

#include "core/describe.h"
#include "core/status.h"
#include "entry/run.h"

/* How these two begin in every release. */
typedef struct {
    kk_allocator allocator;
    int64_t device, threads, ordinal;
    void *stream;
} parent_context;

typedef struct {
    const void *variant;
    const parent_context *context;
    kk_status status;
} parent_call;

#define KEEPS_ITS_PLACE(ours, theirs, field)                                                       \
    _Static_assert(offsetof(ours, field) == offsetof(theirs, field), "later releases "             \
                                                                     "read " #field)

KEEPS_ITS_PLACE(kk_call, parent_call, context);
KEEPS_ITS_PLACE(kk_call, parent_call, status);
KEEPS_ITS_PLACE(kk_context, parent_context, allocator);
KEEPS_ITS_PLACE(kk_context, parent_context, device);
KEEPS_ITS_PLACE(kk_context, parent_context, threads);
KEEPS_ITS_PLACE(kk_context, parent_context, ordinal);
KEEPS_ITS_PLACE(kk_context, parent_context, stream);

typedef struct {
    kk_call call;
    parent_call *parent;
    void *const *functions;
    const kk_companion *places;
    const kk_buffer **outputs; /* as the parent gave them */
} companion_call;

#define PARENTS(own, result, name, ...)                                                            \
    ((result (*)(parent_call *, ##__VA_ARGS__))(own)->functions[(own)->places->name])

static bool parent_goes_on(companion_call *own) {
    return !own->parent->status || kk_fail(&own->call, own->parent->status, "the parent failed");
}

static char *ask_for_output(kk_call *call, int64_t index, int64_t bytes) {
    (void)bytes;
    companion_call *own = (companion_call *)call;
    kk_buffer *result = &call->results[index].buffer, lead = *result;
    lead.rank = result->lead;
    const kk_buffer *given =
        PARENTS(own, const kk_buffer *, output, int64_t, const kk_buffer *, const int64_t *,
                int64_t)(own->parent, index, &lead, result->sizes + result->lead, 0);
    if (!parent_goes_on(own)) return NULL;
    own->outputs[index] = given;
    memcpy(result->strides, given->strides, (size_t)result->rank * sizeof(int64_t));
    return given->data ? given->data : call->arena; /* An empty one may have no address. */
}

/* Reading a scalar is what makes a parent let go of Python's lock. */
static void warn_of_long_work(kk_call *call) {
    static const int64_t any;
    companion_call *own = (companion_call *)call;
    PARENTS(own, int64_t, read_scalar, const void *)(own->parent, &any);
    call->before_long_work = NULL;
}

static void let_parent_interrupt(kk_call *call) {
    companion_call *own = (companion_call *)call;
    PARENTS(own, int64_t, is_running, int64_t)(own->parent, true);
    parent_goes_on(own);
}

static char *ask_for_verdict_word(kk_call *call) {
    companion_call *own = (companion_call *)call;
    char *word = PARENTS(own, char *, verdict_word)(own->parent);
    return parent_goes_on(own) ? word : NULL;
}

static bool receive_arguments(companion_call *own) {
    kk_call *call = &own->call;
    for (int64_t i = 0; i < call->variant->parameter_count; i++) {
        const kk_buffer *given =
            PARENTS(own, const kk_buffer *, recv_input, int64_t)(own->parent, i);
        if (!kk_call_describe_as(call, i, &call->arguments[i], given)) return false;
    }
    return true;
}

static void report_to_parent(companion_call *own) {
    const kk_call *call = &own->call;
    for (int64_t i = 0; !call->status && i < call->variant->result_count; i++)
        PARENTS(own, void, send_output, int64_t, const kk_buffer *)(own->parent, i,
                                                                    own->outputs[i]);
    if (!call->status || own->parent->status) return;
    if (call->raised.exception) {
        PARENTS(own, void, raise, int64_t, const char *, int64_t,
                const int64_t *)(own->parent, call->status, call->raised.exception,
                                 KK_MESSAGE_WORDS, call->raised.words);
        return;
    }
    /* It keeps the message, but takes every refusal for a wrong shape. */
    PARENTS(own, void, refuse, int64_t, const char *)(own->parent, -1, call->message);
    own->parent->status = call->status;
}

void kk_run_for_parent(void *parent, void *const *functions, const kk_companion *places,
                       const kk_variant *variant) {
    const kk_buffer *outputs[variant->result_count + 1];
    companion_call own;
    own.parent = parent, own.functions = functions, own.places = places, own.outputs = outputs;
    kk_context context = {0};
    memcpy(&context, own.parent->context, sizeof(parent_context));
    kk_call *call = &own.call;
    if (kk_call_begin(call, variant, &context) && receive_arguments(&own)) {
        call->allocate_result = ask_for_output;
        call->before_long_work = warn_of_long_work;
        call->between_steps = let_parent_interrupt;
        call->parents_verdict_word = ask_for_verdict_word;
        kk_call_run(call);
    }
    kk_call_end(call);
    report_to_parent(&own);
}
