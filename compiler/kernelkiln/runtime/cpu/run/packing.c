#include "cpu/run/packing.h"

#include <string.h>

#include "core/integers.h"
#include "cpu/copy.h"
#include "cpu/plan/packing.h"
#include "cpu/plan/prefetch.h"

void kk_forget_packs(const kk_tile_plan *plan, char *memory) {
    memset(memory, 0, (size_t)plan->nest->operand_count * sizeof(kk_pack_record));
}

/* An array with one element for each reduced row has it even if the rows are empty. */
static int64_t rows_to_copy(const kk_tile_plan *plan, const kk_tile_work *work, int64_t i) {
    if (plan->kernel->has_rows && !(plan->kernel->operands[i].span & KK_SPAN_REDUCED)) return 1;
    return plan->packs[i].pitch ? work->rows : kk_min(work->rows, 1);
}

static void copy_bundle(const kk_tile_plan *plan, const kk_tile_work *work, int64_t i,
                        char *memory) {
    const kk_pack *pack = &plan->packs[i];
    int64_t size = plan->kernel->operands[i].size, rows = rows_to_copy(plan, work, i);
    kk_window own = kk_tile_window(plan, work, i);
    kk_window packed = {memory + pack->offset, pack->pitch, size};
    bool is_read = plan->kernel->operands[i].access == KK_ACCESS_READ;
    kk_window to = is_read ? packed : own, from = is_read ? own : packed;
    if (rows && kk_is_one_array_shifted(plan, i))
        return kk_copy_window(to, from, rows + pack->channels - 1, work->width, size);
    if (pack->channels == 1) return kk_copy_window(to, from, rows, work->width, size);
    /* Each row of the tile is a layer, whose rows are the channels. */
    int64_t width = work->width;
    if (to.pitch == width * to.step && from.pitch == width * from.step) width *= rows, rows = 1;
    kk_layers layers = {rows, to.pitch, from.pitch};
    to.pitch = is_read ? pack->plane : size, from.pitch = is_read ? size : pack->plane;
    kk_copy_layers(to, from, pack->channels, width, size, layers);
}

void kk_pack_tile(const kk_tile_plan *plan, const kk_tile_work *work, char *memory,
                  kk_tile_operand *operands) {
    for (int64_t i = 0; i < plan->nest->operand_count; i++) {
        if (!plan->packs[i].is_packed) continue;
        int64_t first = plan->packs[i].first;
        const kk_pack *bundle = &plan->packs[first];
        char *source = kk_tile_window(plan, work, first).data, *start = memory + bundle->offset;
        int64_t rows = rows_to_copy(plan, work, first);
        int64_t distance = operands[i].ahead;
        if (distance && !kk_can_prefetch_bundle(plan, first, rows, work->width))
            distance = kk_share_of_next_block(plan, first, work->piece);
        /* As the kernel goes through the pack, it then prefetches the next tile's own memory. */
        uintptr_t ahead = (uintptr_t)source + (uintptr_t)distance - (uintptr_t)start;
        /* The bundles of one array each take their share of that. */
        ahead +=
            (uintptr_t)(bundle->before * (rows * work->width - 1) * plan->kernel->operands[i].size);
        operands[i] = (kk_tile_operand){
            .data = start + plan->packs[i].channel * bundle->plane,
            .pitch = bundle->pitch,
            .step = plan->kernel->operands[i].size,
            .ahead = distance ? (int64_t)ahead : 0,
        };
        if (i != first || plan->kernel->operands[i].access != KK_ACCESS_READ) continue;
        kk_pack_record *last = (kk_pack_record *)memory + i;
        kk_pack_record wanted = {source, rows, work->width};
        if (memcmp(last, &wanted, sizeof wanted)) copy_bundle(plan, work, i, memory);
        *last = wanted;
    }
}

static bool is_written(const kk_tile_plan *plan, const kk_tile_work *work, int64_t i) {
    const kk_kernel_operand *operand = &plan->kernel->operands[i];
    bool is_last_sweep = work->sweep == KK_ALL_SWEEPS || work->sweep == plan->kernel->sweep_count;
    return operand->access == KK_ACCESS_WRITE && is_last_sweep &&
           (kk_is_last_piece(plan, work) || operand->span & KK_SPAN_REDUCED);
}

void kk_unpack_tile(const kk_tile_plan *plan, const kk_tile_work *work, char *memory) {
    for (int64_t i = 0; i < plan->nest->operand_count; i++)
        if (plan->packs[i].channels && is_written(plan, work, i))
            copy_bundle(plan, work, i, memory);
}
