/* Streams and events. Work runs as late as the rules allow, so that a missing wait shows. */
#include "driver.h"

#include <pthread.h>
#include <time.h>

#define LEGACY_STREAM ((stream *)1)
#define PER_THREAD_STREAM ((stream *)2)
enum { NON_BLOCKING = 1, DISABLE_TIMING = 2, LONGEST_QUEUE = 1024 };

typedef struct {
    stream *stream;
    uint64_t position;
} point;

stream *all_streams;

stream *new_stream(context *context, bool is_blocking) {
    stream *made = new_handle(STREAM, sizeof *made);
    *made = (stream){.context = context, .is_blocking = is_blocking, .next = all_streams};
    return all_streams = made;
}

int create_stream(stream **result, unsigned flags) {
    context *context;
    TRY(current_context(&context));
    if (flags & ~NON_BLOCKING) return INVALID_VALUE;
    return GIVE(result, new_stream(context, !flags));
}

int destroy_stream(stream *handle) {
    TRY(retire_handle(handle, STREAM));
    if (handle->capture) abandon_capture(handle->capture);
    finish_stream(handle);
    stream **link = &all_streams;
    while (*link != handle) link = &(*link)->next;
    *link = handle->next;
    return SUCCESS;
}

static stream *per_thread_stream(context *context) {
    stream *found = all_streams;
    while (found && (found->context != context || found->owner != pthread_self()))
        found = found->next;
    if (!found) found = new_stream(context, true);
    found->owner = pthread_self();
    return found;
}

int find_stream(stream **result, stream *handle) {
    if (handle && handle != LEGACY_STREAM && handle != PER_THREAD_STREAM) {
        int status = check_handle(handle, STREAM);
        /* A real driver may follow the pointer, so it counts even if the status is ignored. */
        if (status) return ledger->faults++, status;
        *result = handle;
        return check_handle(handle->context, CONTEXT);
    }
    context *context;
    TRY(current_context(&context));
    *result = handle == PER_THREAD_STREAM ? per_thread_stream(context) : context->legacy_stream;
    return SUCCESS;
}

int open_stream(stream **result, stream *handle) {
    TRY(find_stream(result, handle));
    return check_capture(*result);
}

void append_work(work_list *list, task *run, const void *data, size_t bytes) {
    work *made = zeroed(sizeof *made + bytes);
    made->run = run;
    memcpy(made->data, data, bytes);
    *(list->first ? &list->last->next : &list->first) = made;
    list->last = made;
}

/* Work waits only for older work, so the waits among streams cannot go round in a circle. */
static void run_until(stream *stream, uint64_t position) {
    for (; stream->done < position; stream->done++) {
        work *next = stream->queue.first;
        next->run(stream->context, next->data);
        stream->queue.first = next->next;
        free(next);
    }
}

static void reach(context *context, void *data) {
    point *p = data;
    run_until(p->stream, p->position);
}

static void wait_for(stream *waiting, stream *other, uint64_t position) {
    if (other == waiting || other->done >= position) return;
    append_work(&waiting->queue, reach, &(point){other, position}, sizeof(point));
    waiting->queued++;
}

static void wait_implicitly(stream *waiting) {
    stream *legacy = waiting->context->legacy_stream;
    if (waiting->is_blocking) wait_for(waiting, legacy, legacy->queued);
    for (stream *other = all_streams; waiting == legacy && other; other = other->next)
        if (other->is_blocking && other->context == waiting->context)
            wait_for(waiting, other, other->queued);
}

void enqueue(stream *stream, task *run, const void *data, size_t bytes) {
    if (stream->capture) return capture_work(stream, run, data, bytes);
    wait_implicitly(stream);
    append_work(&stream->queue, run, data, bytes);
    stream->queued++;
    if (stream->queued - stream->done > LONGEST_QUEUE || ledger->has_exited) finish_stream(stream);
}

void finish_stream(stream *stream) { run_until(stream, stream->queued); }

void finish_context(context *context) {
    for (stream *each = all_streams; each; each = each->next)
        if (!context || each->context == context) finish_stream(each);
}

int synchronize_stream(stream *handle) {
    stream *stream;
    TRY(open_stream(&stream, handle));
    if (stream->capture)
        return spoil_capture(stream->capture, STREAM_CAPTURE_UNSUPPORTED, "wait for the stream");
    TRY(check_not_capturing("wait for a stream"));
    if (stream == stream->context->legacy_stream) wait_implicitly(stream);
    finish_stream(stream);
    return take_fault(stream->context);
}

int synchronize_context(context *context) {
    TRY(context ? check_handle(context, CONTEXT) : current_context(&context));
    for (stream *each = all_streams; each; each = each->next)
        if (each->context == context && each->capture)
            return spoil_capture(each->capture, STREAM_CAPTURE_UNSUPPORTED, "wait for the device");
    finish_context(context);
    return take_fault(context);
}

int create_event(event **result, unsigned flags) {
    context *context;
    TRY(current_context(&context));
    TRY(GIVE(result, new_handle(EVENT, sizeof(event))));
    **result = (event){.context = context, .is_timed = !(flags & DISABLE_TIMING)};
    return SUCCESS;
}

static void note_time(context *context, void *data) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    (*(event **)data)->milliseconds = now.tv_sec * 1e3 + now.tv_nsec * 1e-6;
}

int record_event(event *event, stream *handle) {
    stream *stream;
    TRY(open_stream(&stream, handle));
    TRY(check_handle(event, EVENT));
    if (event->context != stream->context)
        return refuse(INVALID_HANDLE, "the event and the stream belong to different contexts");
    if (!stream->capture) enqueue(stream, note_time, &event, sizeof event);
    event->stream = stream;
    event->was_queried = false;
    event->capture = stream->capture;
    event->position = stream->capture ? stream->captured : stream->queued;
    return SUCCESS;
}

int wait_for_event(stream *handle, event *event) {
    stream *stream;
    TRY(open_stream(&stream, handle));
    TRY(check_handle(event, EVENT));
    if (!event->stream) return SUCCESS;
    if (stream->capture || event->capture) return capture_wait(stream, event);
    wait_for(stream, event->stream, event->position);
    return SUCCESS;
}

int synchronize_event(event *event) {
    TRY(check_handle(event, EVENT));
    if (event->capture) return spoil_capture(event->capture, CAPTURED_EVENT, "wait for its event");
    TRY(check_not_capturing("wait for an event"));
    if (event->stream) run_until(event->stream, event->position);
    return take_fault(event->context);
}

/* Only the first query finds the work unfinished, or a loop of them would never end. */
int query_event(event *event) {
    TRY(check_handle(event, EVENT));
    bool is_pending = event->stream && !event->capture && event->stream->done < event->position;
    if (!is_pending || event->was_queried) return synchronize_event(event);
    event->was_queried = true;
    return check_not_capturing("query an event") ?: NOT_READY;
}

int elapsed_time(float *result, event *start, event *end) {
    TRY(synchronize_event(start));
    TRY(synchronize_event(end));
    if (!start->stream || !end->stream || !start->is_timed || !end->is_timed)
        return refuse(INVALID_HANDLE, "an event was not recorded, or has timing disabled");
    return GIVE(result, end->milliseconds - start->milliseconds);
}
