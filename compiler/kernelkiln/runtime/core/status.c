#include "core/status.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local struct {
    kk_status status;
    char message[KK_MESSAGE_BYTES];
    kk_raised raised;
} last;

/* UTF-8 that has been cut short may end in a part of a character. */
static void drop_broken_end(char *text) {
    size_t end = strlen(text), start = end;
    while (start && (text[start - 1] & 0xC0) == 0x80) start--;
    if (!start--) return;
    unsigned char first = (unsigned char)text[start];
    size_t length = first >= 0xF0 ? 4 : first >= 0xE0 ? 3 : first >= 0xC0 ? 2 : 1;
    if (end - start < length) text[start] = 0;
}

bool kk_fail(kk_call *call, kk_status status, const char *format, ...) {
    if (call->status) return false;
    __atomic_store_n(&call->status, status, __ATOMIC_RELAXED); /* Workers may be watching. */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(call->message, sizeof call->message, format, arguments);
    va_end(arguments);
    drop_broken_end(call->message);
    return false;
}

bool kk_fail_no_memory(kk_call *call, int64_t bytes) {
    return kk_fail(call, KK_NO_MEMORY, "cannot allocate %" PRId64 " bytes", bytes);
}

bool kk_fail_out_of_reach(kk_call *call, const char *array) {
    return kk_fail(call, KK_BAD_ARGUMENT, "%s reaches beyond the address space", array);
}

kk_status kk_report(kk_status status, const char *message) {
    if (status) {
        snprintf(last.message, sizeof last.message, "%s", message);
        last.raised.exception = NULL;
    }
    return last.status = status;
}

kk_status kk_report_call(const kk_call *call) {
    kk_report(call->status, call->message);
    if (call->status && call->raised.exception) last.raised = call->raised;
    return call->status;
}

kk_shape_text kk_spell_shape(int64_t rank, const int64_t *sizes) {
    kk_shape_text shape = {"("};
    size_t used = 1, room_for_one_more = sizeof shape.text - 32;
    int64_t i = 0;
    for (; i < rank && used < room_for_one_more; i++)
        used += (size_t)sprintf(shape.text + used, "%s%" PRId64, i ? ", " : "", sizes[i]);
    sprintf(shape.text + used, "%s)", i < rank ? ", ..." : rank == 1 ? "," : "");
    return shape;
}

kk_status kk_api_last_status(void) { return last.status; }

const char *kk_api_last_error(void) { return last.status ? last.message : ""; }

const void *kk_api_kernelkiln_last_raised(void) {
    return last.status && last.raised.exception ? &last.raised : NULL;
}
