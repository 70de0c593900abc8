#include "gpu/copy.h"

#include "core/integers.h"
#include "gpu/errors.h"

#define MOST_DELIVERY_BLOCKS 65536

typedef struct {
    int64_t size, to, from;
} axis;

/* Each row is `width` adjacent bytes. The driver steps along `rows`, and the host along `outer`. */
typedef struct {
    char *to;
    const char *from;
    int64_t width, rank;
    axis rows, outer[KK_MAX_RANK];
    bool is_guarded; /* by the call's verdict */
} plan;

/* Makes it step forwards, and keeps the axes sorted with the finest first. */
static void add_axis(plan *copy, axis added) {
    if (added.to <= 0) {
        copy->to += (added.size - 1) * added.to;
        copy->from += (added.size - 1) * added.from;
        added.to = -added.to, added.from = -added.from;
    }
    if (added.size == 1 || added.to == 0) return;
    int64_t at = copy->rank++;
    for (; at > 0 && copy->outer[at - 1].to > added.to; at--) copy->outer[at] = copy->outer[at - 1];
    copy->outer[at] = added;
}

static void merge_axes(plan *copy) {
    int64_t kept = 0;
    for (int64_t i = 0; i < copy->rank; i++) {
        axis next = copy->outer[i], *last = kept ? &copy->outer[kept - 1] : NULL;
        if (!last && next.to == copy->width && next.from == copy->width)
            copy->width *= next.size;
        else if (last && next.to == last->to * last->size && next.from == last->from * last->size)
            last->size *= next.size;
        else
            copy->outer[kept++] = next;
    }
    copy->rank = kept;
}

static void choose_rows(plan *copy) {
    axis *longest = NULL;
    for (axis *own = copy->outer; own < copy->outer + copy->rank; own++)
        if (kk_min(own->to, own->from) >= copy->width && (!longest || own->size > longest->size))
            longest = own;
    if (!longest) return;
    copy->rows = *longest;
    *longest = copy->outer[--copy->rank];
}

static int copy_rows(const kk_gpu *gpu, const plan *copy, char *to, const char *from) {
    axis rows = copy->rows;
    size_t width = (size_t)copy->width;
    /* A driver may refuse any pitch that it did not choose itself. */
    if (rows.size > 1 && !gpu->driver->copy_rows(to, (size_t)rows.to, from, (size_t)rows.from,
                                                 width, (size_t)rows.size, gpu->stream))
        return 0;
    int code = 0;
    for (int64_t row = 0; row < rows.size && !code; row++)
        code = gpu->driver->copy(to + row * rows.to, from + row * rows.from, width, gpu->stream);
    return code;
}

int kk_gpu_launch_delivery(const kk_gpu *gpu, kk_delivery work) {
    int64_t blocks = kk_min(work.count / KK_DELIVERY_THREADS + 1, MOST_DELIVERY_BLOCKS);
    work.verdict = gpu->own_verdict;
    work.threads = blocks * KK_DELIVERY_THREADS;
    void *arguments[sizeof work / sizeof(int64_t)];
    for (size_t i = 0; i < sizeof arguments / sizeof *arguments; i++)
        arguments[i] = (char *)&work + i * sizeof(int64_t);
    return gpu->driver->launch(gpu->delivery, (unsigned)blocks, 1, 1, KK_DELIVERY_THREADS, 1, 1, 0,
                               gpu->stream, arguments, NULL);
}

static int deliver_rows(const kk_gpu *gpu, const plan *copy, char *to, const char *from) {
    axis rows = copy->rows;
    int64_t bits = (intptr_t)to | (intptr_t)from | rows.to | rows.from | copy->width;
    int64_t unit = kk_min(bits & -bits, sizeof(int64_t)), width = copy->width / unit;
    return kk_gpu_launch_delivery(gpu, (kk_delivery){NULL, NULL, to, from, rows.to, rows.from, unit,
                                                     width, width * rows.size, 0});
}

static int copy_outer(const kk_gpu *gpu, const plan *copy, int64_t rank, char *to,
                      const char *from) {
    if (!rank) return (copy->is_guarded ? deliver_rows : copy_rows)(gpu, copy, to, from);
    axis own = copy->outer[rank - 1];
    int code = 0;
    for (int64_t i = 0; i < own.size && !code; i++)
        code = copy_outer(gpu, copy, rank - 1, to + i * own.to, from + i * own.from);
    return code;
}

static void copy_buffer(kk_call *call, const kk_buffer *to, const kk_buffer *from, int64_t size,
                        bool is_guarded) {
    plan copy = {to->data, from->data, size, .rows = {.size = 1}, .is_guarded = is_guarded};
    for (int64_t i = 0; i < to->rank; i++) {
        if (!to->sizes[i]) return;
        add_axis(&copy, (axis){to->sizes[i], to->strides[i], from->strides[i]});
    }
    merge_axes(&copy);
    choose_rows(&copy);
    kk_gpu_check(call, copy_outer(call->gpu, &copy, copy.rank, copy.to, copy.from),
                 "copy an array");
}

void kk_gpu_copy_buffer(kk_call *call, const kk_buffer *to, const kk_buffer *from, int64_t size) {
    copy_buffer(call, to, from, size, false);
}

/* A call that will wait writes only copies of its results until it has the verdict. */
void kk_gpu_deliver(kk_call *call, const kk_buffer *to, const kk_buffer *from, int64_t size) {
    copy_buffer(call, to, from, size, call->gpu->own_verdict && !call->gpu->will_wait);
}
