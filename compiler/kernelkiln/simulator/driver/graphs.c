/* Stream capture. A graph replays its work in the order of capture, which honours every wait. */
#include "driver.h"

#include <pthread.h>

enum { GLOBAL, THREAD_LOCAL, RELAXED };
enum { NOT_CAPTURING, ACTIVE, INVALIDATED };

struct graph {
    work_list nodes;
    stream *origin;
    pthread_t thread;
    int mode, status;
};

static _Thread_local int thread_mode = GLOBAL;

int begin_capture(stream *handle, int mode) {
    stream *stream;
    TRY(find_stream(&stream, handle));
    if (mode < GLOBAL || mode > RELAXED) return INVALID_VALUE;
    if (stream == stream->context->legacy_stream)
        return refuse(STREAM_CAPTURE_UNSUPPORTED, "the legacy stream cannot be captured");
    if (stream->capture) return refuse(ILLEGAL_STATE, "the stream is already being captured");
    stream->capture = new_handle(GRAPH, sizeof(graph));
    *stream->capture = (graph){{}, stream, pthread_self(), mode, ACTIVE};
    return SUCCESS;
}

/* Gives whether the first stream has waited for the work of all that have joined it. */
static bool release_streams(graph *capture) {
    bool is_joined = true;
    for (stream *each = all_streams; each; each = each->next) {
        if (each->capture != capture) continue;
        is_joined &= each == capture->origin || each->joined == each->captured;
        each->capture = NULL;
        each->joined = each->captured;
    }
    capture->status = NOT_CAPTURING;
    return is_joined;
}

void abandon_capture(graph *capture) {
    release_streams(capture);
    retire_handle(capture, GRAPH);
}

int end_capture(stream *handle, graph **result) {
    stream *stream;
    TRY(find_stream(&stream, handle));
    TRY(GIVE(result, NULL));
    graph *capture = stream->capture;
    if (!capture) return refuse(ILLEGAL_STATE, "the stream is not being captured");
    if (capture->origin != stream)
        return refuse(STREAM_CAPTURE_UNMATCHED, "the capture began on another stream");
    if (capture->status == INVALIDATED) {
        abandon_capture(capture);
        return STREAM_CAPTURE_INVALIDATED;
    }
    if (release_streams(capture)) return GIVE(result, capture);
    abandon_capture(capture);
    return refuse(STREAM_CAPTURE_UNJOINED, "the capture ends without waiting for a forked stream");
}

/* The legacy stream would wait for a blocking stream's work, which a capture does not run. */
static graph *capture_behind(stream *legacy) {
    if (legacy != legacy->context->legacy_stream) return NULL;
    for (stream *each = all_streams; each; each = each->next)
        if (each->capture && each->is_blocking && each->context == legacy->context)
            return each->capture;
    return NULL;
}

int capture_status(stream *handle, int *result) {
    stream *stream;
    TRY(find_stream(&stream, handle));
    if (capture_behind(stream)) return STREAM_CAPTURE_IMPLICIT;
    return GIVE(result, stream->capture ? stream->capture->status : NOT_CAPTURING);
}

int exchange_capture_mode(int *mode) {
    if (!mode || *mode < GLOBAL || *mode > RELAXED) return INVALID_VALUE;
    int before = thread_mode;
    thread_mode = *mode;
    return GIVE(mode, before);
}

int spoil_capture(graph *capture, int status, const char *action) {
    if (capture->status == ACTIVE) capture->status = INVALIDATED;
    return refuse(status, "cannot %s while a stream is being captured", action);
}

int check_not_capturing(const char *action) {
    for (stream *each = all_streams; each && thread_mode != RELAXED; each = each->next) {
        graph *capture = each->capture;
        if (!capture || capture->mode == RELAXED) continue;
        if (capture->thread == pthread_self() || (capture->mode == GLOBAL && thread_mode == GLOBAL))
            return spoil_capture(capture, STREAM_CAPTURE_UNSUPPORTED, action);
    }
    return SUCCESS;
}

int check_capture(stream *stream) {
    graph *behind = capture_behind(stream);
    if (behind) return spoil_capture(behind, STREAM_CAPTURE_IMPLICIT, "use the legacy stream");
    bool is_spoilt = stream->capture && stream->capture->status == INVALIDATED;
    return is_spoilt ? STREAM_CAPTURE_INVALIDATED : SUCCESS;
}

void capture_work(stream *stream, task *run, const void *data, size_t bytes) {
    append_work(&stream->capture->nodes, run, data, bytes);
    stream->captured++;
}

int capture_wait(stream *stream, event *event) {
    graph *capture = event->capture;
    if (!capture)
        return spoil_capture(stream->capture, STREAM_CAPTURE_ISOLATION, "wait for uncaptured work");
    if (capture->status == NOT_CAPTURING)
        return refuse(CAPTURED_EVENT, "the event was recorded in a capture that has ended");
    if (stream->capture && stream->capture != capture)
        return spoil_capture(stream->capture, STREAM_CAPTURE_MERGE, "wait for another capture");
    if (stream == stream->context->legacy_stream)
        return spoil_capture(capture, STREAM_CAPTURE_IMPLICIT, "fork to the legacy stream");
    stream->capture = capture;
    if (stream != event->stream && event->position > event->stream->joined) {
        event->stream->joined = event->position;
        stream->captured += event->stream != capture->origin;
    }
    return SUCCESS;
}

int instantiate_graph(graph **result, graph *captured) {
    TRY(check_handle(captured, GRAPH));
    TRY(GIVE(result, new_handle(EXECUTABLE, sizeof(graph))));
    **result = *captured;
    return SUCCESS;
}

static void replay(context *context, void *data) {
    for (work *node = (*(graph **)data)->nodes.first; node; node = node->next)
        node->run(context, node->data);
}

int launch_graph(graph *executable, stream *handle) {
    stream *stream;
    TRY(open_stream(&stream, handle));
    TRY(check_handle(executable, EXECUTABLE));
    enqueue(stream, replay, &executable, sizeof executable);
    return SUCCESS;
}
