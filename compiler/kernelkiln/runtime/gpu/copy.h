/* Copies between strided arrays on a device, as few of the driver's copies of rows as will do. */
#pragma once

#include "core/call.h"
#include "gpu/state.h"

/* `to` and `from` must step the same way along each axis. */
void kk_gpu_copy_buffer(kk_call *call, const kk_buffer *to, const kk_buffer *from, int64_t size);
/* The same for a result. It is left alone if a check of the call fails, however late. */
void kk_gpu_deliver(kk_call *call, const kk_buffer *to, const kk_buffer *from, int64_t size);

/* The parameters of the kernel that does so, in schedules/gpu/delivery.py. */
typedef struct {
    const char *verdict;
    char *mailbox; /* null, or where a verdict is to be passed on */
    char *to;
    const char *from;
    int64_t to_pitch, from_pitch;
    int64_t unit, width, count; /* bytes; units in a row; units in all */
    int64_t threads;
} kk_delivery;

/* It fills in `verdict` and `threads`, and gives the driver's code. */
int kk_gpu_launch_delivery(const kk_gpu *gpu, kk_delivery work);
