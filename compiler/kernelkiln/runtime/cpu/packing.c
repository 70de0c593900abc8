#include "cpu/packing.h"

#include <string.h>

#include "cpu/copy.h"
#include "cpu/cpu.h"

#define MOST_CHANNELS 16
#define FEWEST_ROWS_TO_ALIGN 16
#define SHORTEST_ROW_TO_ALIGN 512 /* bytes */

/* What a thread packed last for an array. A broadcast one is the same from tile to tile. */
typedef struct {
    const char *source;
    int64_t rows, width;
} packed_already;

static bool can_be_packed(const kk_tiler *tiler, int64_t i) {
    return !tiler->layout->uniform[i] && kk_channel_of(tiler, i).count == 1 &&
           tiler->kernel->operands[i].access != KK_ACCESS_POSITION;
}

static bool needs_packing(const kk_tiler *tiler, int64_t i) {
    int64_t size = tiler->kernel->operands[i].size;
    if (!can_be_packed(tiler, i)) return false;
    if (tiler->is_flat && tiler->rows->strides[i] != tiler->lanes->size * size) return true;
    return tiler->lanes->size > 1 && tiler->lanes->strides[i] != size;
}

static bool move_together(const kk_tiler *tiler, int64_t i, int64_t j) {
    const kk_kernel_operand *operands = tiler->kernel->operands;
    if (memcmp(&operands[i], &operands[j], sizeof *operands)) return false;
    for (const kk_axes *group = tiler->nest->groups; group < tiler->nest->groups + 2; group++)
        for (int64_t axis = 0; axis < group->rank; axis++)
            if (group->axes[axis].strides[i] != group->axes[axis].strides[j]) return false;
    return true;
}

/* A packed array, not yet in a bundle, that is array `i` moved by some elements; or -1. */
static int64_t neighbour(const kk_tiler *tiler, int64_t i, int64_t elements) {
    uintptr_t distance = (uintptr_t)(elements * tiler->kernel->operands[i].size);
    for (int64_t j = 0; j < tiler->nest->operand_count; j++) {
        bool is_there =
            (uintptr_t)tiler->nest->data[j] - (uintptr_t)tiler->nest->data[i] == distance;
        if (is_there && tiler->packs[j].channels == 1 && move_together(tiler, i, j)) return j;
    }
    return -1;
}

/* Interleaved arrays, such as the red, green and blue of an image, are copied as one bundle. */
static void bundle_channels(kk_tiler *tiler, int64_t first) {
    kk_pack *own = &tiler->packs[first];
    int64_t room = tiler->lanes->strides[first] / tiler->kernel->operands[first].size;
    if (room < 2 || neighbour(tiler, first, -1) >= 0) return;
    for (int64_t next; own->channels < kk_min(room, MOST_CHANNELS) &&
                       (next = neighbour(tiler, first, own->channels)) >= 0;)
        tiler->packs[next] =
            (kk_pack){.is_packed = true, .first = first, .channel = own->channels++};
}

void kk_choose_packs(kk_tiler *tiler) {
    int64_t count = tiler->nest->operand_count;
    for (int64_t i = 0; i < count; i++) {
        bool is_packed = needs_packing(tiler, i);
        tiler->packs[i] = (kk_pack){.is_packed = is_packed, .first = i, .channels = is_packed};
        if (!is_packed) continue;
        tiler->packed_bytes += tiler->kernel->operands[i].size;
        if (!tiler->is_flat && !tiler->rows->strides[i])
            tiler->repeated_bytes += tiler->kernel->operands[i].size;
    }
    for (int64_t i = 0; tiler->packed_bytes && !tiler->is_flat && i < count; i++)
        if (tiler->packs[i].channels) bundle_channels(tiler, i);
}

static bool is_read_by_each_row(const kk_tiler *tiler, int64_t i) {
    const kk_kernel_operand *operand = &tiler->kernel->operands[i];
    bool is_along = !tiler->kernel->has_rows || tiler->layout->lanes == KK_GROUP_REDUCED;
    return is_along && !tiler->is_flat && operand->access == KK_ACCESS_READ &&
           tiler->lanes->strides[i] && !tiler->rows->strides[i];
}

void kk_pack_to_align(kk_tiler *tiler, int64_t rows, int64_t width) {
    if (kk_cpu.level < KK_WIDE_LEVEL || !tiler->bytes_moved || rows < FEWEST_ROWS_TO_ALIGN) return;
    for (int64_t i = 0; i < tiler->nest->operand_count; i++) {
        int64_t size = tiler->kernel->operands[i].size, bytes = width * size;
        if (tiler->packs[i].is_packed || !can_be_packed(tiler, i) ||
            !is_read_by_each_row(tiler, i) ||
            (uintptr_t)tiler->nest->data[i] % KK_CACHE_LINE == 0 || bytes < SHORTEST_ROW_TO_ALIGN ||
            bytes > kk_cpu.first_cache_bytes / 4)
            continue;
        tiler->packs[i] = (kk_pack){.is_packed = true, .first = i, .channels = 1};
        tiler->packed_bytes += size, tiler->repeated_bytes += size;
    }
}

double kk_packing_cost(const kk_tiler *tiler, const kk_axis *lanes, const kk_axis *rows,
                       const kk_axis *outer) {
    double cost = 0;
    for (int64_t i = 0; i < tiler->nest->operand_count; i++) {
        int64_t step = lanes->strides[i], pitch = kk_abs(rows->strides[i]);
        int64_t size = tiler->kernel->operands[i].size;
        if (!can_be_packed(tiler, i) || step == size) continue;
        bool shares_lines = kk_abs(step) < KK_CACHE_LINE || (pitch && pitch < KK_CACHE_LINE);
        double each = step == 0 ? 0.25 : pitch == size ? 0.6 : shares_lines ? 1 : 4;
        int64_t uses = !pitch ? rows->size : !outer->strides[i] ? outer->size : 1;
        cost += each / (double)kk_max(1, kk_min(uses, 16));
    }
    return cost;
}

bool kk_packs_repeat_along(const kk_tiler *tiler, const kk_axis *axis) {
    for (int64_t i = 0; i < tiler->nest->operand_count; i++)
        if (tiler->packs[i].is_packed && axis->strides[i]) return false;
    return tiler->packed_bytes && axis->size > 1;
}

static int64_t padded_pitch(int64_t row_bytes) {
    return row_bytes < 4 * KK_CACHE_LINE ? row_bytes : kk_padded(row_bytes);
}

static int64_t record_bytes(const kk_tiler *tiler) {
    return kk_round_up(tiler->nest->operand_count * (int64_t)sizeof(packed_already), KK_CACHE_LINE);
}

int64_t kk_place_packs(kk_tiler *tiler, int64_t rows, int64_t width) {
    if (!tiler->packed_bytes) return 0;
    int64_t bytes = record_bytes(tiler);
    for (int64_t i = 0; i < tiler->nest->operand_count; i++) {
        kk_pack *pack = &tiler->packs[i];
        if (!pack->channels) continue;
        int64_t row_bytes = width * tiler->kernel->operands[i].size;
        bool repeats = !tiler->is_flat && !tiler->rows->strides[i];
        pack->offset = bytes;
        int64_t pitch = tiler->is_flat ? row_bytes : padded_pitch(row_bytes);
        pack->pitch = repeats ? 0 : pitch;
        pack->plane = padded_pitch(pitch * (repeats ? 1 : rows));
        bytes += kk_round_up(pack->plane * pack->channels, KK_CACHE_LINE);
    }
    return bytes;
}

void kk_forget_packs(const kk_tiler *tiler, char *memory) {
    if (tiler->packed_bytes) memset(memory, 0, (size_t)record_bytes(tiler));
}

/* An array with one element for each reduced row has it even if the rows are empty. */
static int64_t rows_to_copy(const kk_tiler *tiler, const kk_tile_work *work, int64_t i) {
    if (tiler->kernel->has_rows && !(tiler->kernel->operands[i].span & KK_SPAN_REDUCED)) return 1;
    return tiler->packs[i].pitch ? work->rows : kk_min(work->rows, 1);
}

static void copy_bundle(const kk_tiler *tiler, const kk_tile_work *work, int64_t i, char *memory) {
    const kk_pack *pack = &tiler->packs[i];
    int64_t size = tiler->kernel->operands[i].size, rows = rows_to_copy(tiler, work, i);
    kk_window own = kk_tile_window(tiler, work, i);
    kk_window packed = {memory + pack->offset, pack->pitch, size};
    bool is_read = tiler->kernel->operands[i].access == KK_ACCESS_READ;
    kk_window to = is_read ? packed : own, from = is_read ? own : packed;
    if (pack->channels == 1) return kk_copy_window(to, from, rows, work->width, size);
    /* Each row of the tile is a layer, whose rows are the channels. */
    kk_layers layers = {rows, to.pitch, from.pitch};
    to.pitch = is_read ? pack->plane : size, from.pitch = is_read ? size : pack->plane;
    kk_copy_layers(to, from, pack->channels, work->width, size, layers);
}

/* Whether a tile of the array is one stretch of memory, about as long as its pack. */
static bool is_compact(const kk_tiler *tiler, const kk_tile_work *work, int64_t i) {
    kk_window own = kk_tile_window(tiler, work, i);
    int64_t rows = rows_to_copy(tiler, work, i);
    int64_t bytes = rows * work->width * tiler->packs[i].channels * tiler->kernel->operands[i].size;
    return own.step > 0 && own.pitch >= 0 &&
           own.pitch * (rows - 1) + own.step * (work->width - 1) <= 2 * bytes;
}

void kk_pack_tile(const kk_tiler *tiler, const kk_tile_work *work, char *memory,
                  kk_tile_operand *operands) {
    for (int64_t i = 0; i < tiler->nest->operand_count; i++) {
        if (!tiler->packs[i].is_packed) continue;
        int64_t first = tiler->packs[i].first;
        const kk_pack *bundle = &tiler->packs[first];
        char *source = kk_tile_window(tiler, work, first).data, *start = memory + bundle->offset;
        /* As the kernel goes through the pack, it then prefetches the next tile's own memory. */
        uintptr_t ahead = (uintptr_t)source + (uintptr_t)operands[i].ahead - (uintptr_t)start;
        operands[i] = (kk_tile_operand){
            .data = start + tiler->packs[i].channel * bundle->plane,
            .pitch = bundle->pitch,
            .step = tiler->kernel->operands[i].size,
            .ahead = operands[i].ahead && is_compact(tiler, work, first) ? (int64_t)ahead : 0,
        };
        if (i != first || tiler->kernel->operands[i].access != KK_ACCESS_READ) continue;
        packed_already *last = (packed_already *)memory + i;
        packed_already wanted = {source, rows_to_copy(tiler, work, i), work->width};
        if (memcmp(last, &wanted, sizeof wanted)) copy_bundle(tiler, work, i, memory);
        *last = wanted;
    }
}

static bool is_written(const kk_tiler *tiler, const kk_tile_work *work, int64_t i) {
    const kk_kernel_operand *operand = &tiler->kernel->operands[i];
    bool is_last_sweep = work->sweep == KK_ALL_SWEEPS || work->sweep == tiler->kernel->sweep_count;
    return operand->access == KK_ACCESS_WRITE && is_last_sweep &&
           (work->is_first || operand->span & KK_SPAN_REDUCED);
}

void kk_unpack_tile(const kk_tiler *tiler, const kk_tile_work *work, char *memory) {
    for (int64_t i = 0; i < tiler->nest->operand_count; i++)
        if (tiler->packs[i].channels && is_written(tiler, work, i))
            copy_bundle(tiler, work, i, memory);
}
