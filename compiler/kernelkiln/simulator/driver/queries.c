/* A query of a stream runs its work, and is over when that is. But a kernel that reads host memory
   may be waiting for the host, so the work has a thread of its own, and such a read ends the query.
 */
#include "driver.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { NAP_MICROSECONDS = 20 };

static atomic_bool is_running;
static atomic_uint loads_from_host;

void note_load_from_host(void) { loads_from_host++; }

static void *run(void *stream) {
    lock_driver();
    finish_stream(stream);
    is_running = false;
    unlock_driver();
    return NULL;
}

static int start(stream *handle) {
    stream *stream;
    pthread_t thread;
    TRY(open_stream(&stream, handle));
    if (stream->capture || stream->done == stream->queued || is_running) return SUCCESS;
    if ((is_running = !pthread_create(&thread, NULL, run, stream))) pthread_detach(thread);
    return SUCCESS;
}

int query_stream(entry_point *entry, stream *handle) {
    if (!is_running) TRY(leave(enter(entry, vendor.is_hip) ?: start(handle)));
    for (unsigned seen = loads_from_host; is_running; usleep(NAP_MICROSECONDS))
        if (loads_from_host != seen) return NOT_READY;
    return leave(enter(entry, vendor.is_hip) ?: synchronize_stream(handle));
}
