/* Turns a driver's error codes into a call's failure. */
#pragma once

#include "core/call.h"
#include "gpu/driver.h"

typedef struct {
    char text[KK_MESSAGE_BYTES];
} kk_driver_error;

kk_driver_error kk_spell_driver_error(const kk_driver *driver, int code);

/* True if `code` is success. Otherwise the call fails with "cannot <action> on cuda:0: <code>". */
__attribute__((format(printf, 3, 4))) bool kk_gpu_check(kk_call *call, int code, const char *action,
                                                        ...);
