#include "cpu/run/strip.h"

#include "cpu/copy.h"

void kk_run_strip(const kk_strip *strip, const kk_window *arrays, int64_t rows, int64_t columns) {
    const kk_kernel *kernel = strip->kernel;
    kk_tile_operand operands[strip->count];
    char *spare = strip->spare;
    for (int64_t i = 0; i < strip->count; i++) {
        kk_window seen = arrays[i];
        if (kk_strip_packs(kernel, i, seen.step) && columns > 1) {
            int64_t size = kernel->operands[i].size;
            seen = (kk_window){spare, columns * size, size};
            spare += kk_strip_pack_bytes(kernel, i, rows * columns);
            if (kernel->operands[i].access == KK_ACCESS_READ)
                kk_copy_window(seen, arrays[i], rows, columns, size);
        }
        operands[i] =
            (kk_tile_operand){seen.data, seen.pitch, seen.step, strip->ahead ? strip->ahead[i] : 0};
    }
    kk_tile tile = {.rows = rows,
                    .width = columns,
                    .sweep = -1,
                    .first = true,
                    .last = true,
                    .cache = strip->cache,
                    .scalars = strip->scalars,
                    .operands = operands};
    kernel->layouts->functions[strip->level](&tile);
    for (int64_t i = 0; spare != strip->spare && i < strip->count; i++) {
        const kk_tile_operand *own = &operands[i];
        if (kernel->operands[i].access == KK_ACCESS_WRITE && own->data != arrays[i].data)
            kk_copy_window(arrays[i], (kk_window){own->data, own->pitch, own->step}, rows, columns,
                           kernel->operands[i].size);
    }
}
