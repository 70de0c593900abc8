#include "gpu/errors.h"

#include <stdarg.h>
#include <stdio.h>

#include "core/status.h"
#include "gpu/state.h"

kk_driver_error kk_spell_driver_error(const kk_driver *driver, int code) {
    kk_driver_error error;
    const char *name = driver->error_name(code), *text = driver->error_text(code);
    if (name && text)
        snprintf(error.text, sizeof error.text, "%s (%s)", name, text);
    else
        snprintf(error.text, sizeof error.text, "error %d", code);
    return error;
}

bool kk_gpu_check(kk_call *call, int code, const char *action, ...) {
    if (!code) return true;
    char text[KK_MESSAGE_BYTES / 2];
    va_list arguments;
    va_start(arguments, action);
    vsnprintf(text, sizeof text, action, arguments);
    va_end(arguments);
    const kk_gpu *gpu = call->gpu;
    return kk_fail(call, code == KK_DRIVER_NO_MEMORY ? KK_NO_MEMORY : KK_DEVICE_ERROR,
                   "cannot %s on %s: %s", text, gpu->place ? gpu->place->name : gpu->driver->name,
                   kk_spell_driver_error(gpu->driver, code).text);
}
