#include "core/watch.h"

/* Whether a result is being written over an argument. */
static bool overwrites_argument(const kk_call *call) {
    const kk_variant *variant = call->variant;
    for (const kk_result *own = call->results; own < call->results + variant->result_count; own++)
        for (int64_t i = 0; own->is_given && !own->stand_in.data && i < variant->parameter_count;
             i++)
            if (own->buffer.data == call->arguments[i].data) return true;
    return false;
}

kk_call *kk_call_to_watch(kk_call *call, double work) {
    /* Ending early would leave neither that argument nor its result. */
    return work >= KK_LONG_WORK && call->between_steps && !overwrites_argument(call) ? call : NULL;
}
