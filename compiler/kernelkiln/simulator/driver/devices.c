/* Devices and their contexts. */
#include "driver.h"

#include <stdarg.h>

device devices[MAX_DEVICES];
int device_count;

/* The vendor's list of ordinals ends at the first that names no device. */
static void keep_visible(const char *list) {
    device all[MAX_DEVICES];
    int count = device_count, ordinal, length;
    memcpy(all, devices, sizeof all);
    device_count = 0;
    while (sscanf(list, "%d%n", &ordinal, &length) == 1) {
        if (ordinal < 0 || ordinal >= count || device_count == count) break;
        devices[device_count++] = all[ordinal];
        list += length + (list[length] == ',');
    }
}

/* From a list of architectures and wave sizes: "gfx942:64 gfx1100:32". */
void find_devices(void) {
    const char *list = getenv(vendor.devices_variable), *visible = getenv(vendor.visible_variable);
    for (int length; list && device_count < MAX_DEVICES; list += length, device_count++) {
        device *found = &devices[device_count];
        if (sscanf(list, " %31[^:]:%d%n", found->architecture, &found->wave_size, &length) != 2)
            break;
    }
    if (visible) keep_visible(visible);
}

int check_device(int ordinal) {
    return ordinal >= 0 && ordinal < device_count ? SUCCESS : INVALID_DEVICE;
}

int device_name(char *name, int length, int ordinal) {
    TRY(check_device(ordinal));
    if (!name || length <= 0) return INVALID_VALUE;
    snprintf(name, length, "kernelkiln simulator (%s)", devices[ordinal].architecture);
    return SUCCESS;
}

int create_context(context **result, int ordinal) {
    static uint64_t last_id;
    TRY(check_device(ordinal));
    TRY(GIVE(result, new_handle(CONTEXT, sizeof(context))));
    **result = (context){.device = ordinal, .id = ++last_id};
    (*result)->legacy_stream = new_stream(*result, false);
    return SUCCESS;
}

int destroy_context(context *context) {
    TRY(retire_handle(context, CONTEXT));
    finish_context(context);
    reclaim_memory(context);
    return SUCCESS;
}

int retain_primary_context(context **result, int ordinal) {
    TRY(check_device(ordinal));
    if (!devices[ordinal].primary) TRY(create_context(&devices[ordinal].primary, ordinal));
    TRY(GIVE(result, devices[ordinal].primary));
    (*result)->retained++;
    return SUCCESS;
}

int release_primary_context(int ordinal) {
    TRY(check_device(ordinal));
    context *primary = devices[ordinal].primary;
    if (!primary) return refuse(INVALID_CONTEXT, "the primary context is not retained");
    if (--primary->retained) return SUCCESS;
    devices[ordinal].primary = NULL;
    return destroy_context(primary);
}

void fault(context *context, int status, const char *format, ...) {
    ledger->faults++;
    if (context->fault) return; /* Most likely it follows from the first. */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context->fault_message, sizeof context->fault_message, format, arguments);
    va_end(arguments);
    context->fault = refuse(status, "%s", context->fault_message);
}

/* A real context stays broken. This one recovers, so that one bad kernel fails only one test. */
int take_fault(context *context) {
    int status = context->fault;
    if (status) explain(status, context->fault_message);
    context->fault = SUCCESS;
    return status;
}
