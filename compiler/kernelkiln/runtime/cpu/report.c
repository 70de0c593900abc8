#include "cpu/report.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cpu/plan/prefetch.h"
#include "cpu/plan/reduction.h"
#include "cpu/plan/streaming.h"
#include "os/clock.h"

/* One line, which goes to the listener whenever `text` is full. */
typedef struct {
    const kk_listener *listener;
    bool needs_comma;
    size_t length;
    char text[2048];
} writer;

/* This is in every library and rarely runs, so its size matters more than its speed. */
#define OUT_OF_LINE __attribute__((noinline, cold)) static

static void flush(writer *w) {
    w->listener->write(w->text);
    w->length = 0;
}

OUT_OF_LINE void put(writer *w, const char *text) {
    size_t length = strlen(text);
    if (w->length + length >= sizeof w->text) flush(w);
    memcpy(w->text + w->length, text, length + 1);
    w->length += length;
}

/* `key` is null for an item of a list. */
OUT_OF_LINE void put_value(writer *w, const char *key, const char *value) {
    if (w->needs_comma) put(w, ",");
    if (key) put(w, "\""), put(w, key), put(w, "\":");
    put(w, value);
    w->needs_comma = true;
}

OUT_OF_LINE void begin(writer *w, const char *key, const char *bracket) {
    put_value(w, key, bracket);
    w->needs_comma = false;
}

OUT_OF_LINE void end(writer *w, const char *bracket) {
    put(w, bracket);
    w->needs_comma = true;
}

OUT_OF_LINE void number(writer *w, const char *key, int64_t value) {
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, value);
    put_value(w, key, digits);
}

OUT_OF_LINE void numbers(writer *w, const char *key, int64_t count, const int64_t *values) {
    begin(w, key, "[");
    for (int64_t i = 0; i < count; i++) number(w, NULL, values[i]);
    end(w, "]");
}

OUT_OF_LINE void flag(writer *w, const char *key, bool value) {
    put_value(w, key, value ? "true" : "false");
}

/* For text that needs no escapes. */
OUT_OF_LINE void word(writer *w, const char *key, const char *value) {
    put_value(w, key, "\""), put(w, value), put(w, "\"");
}

static void end_line(writer *w) {
    put(w, "}\n");
    flush(w);
}

void kk_report_machine(const kk_listener *listener) {
    const kk_machine *machine = &listener->machine;
    writer *w = &(writer){.listener = listener};
    begin(w, NULL, "{");
    word(w, "processor", machine->processor);
    word(w, "target", kk_level_name(machine->level));
    number(w, "threads", machine->threads);
    int64_t caches[] = {machine->first_cache_bytes, machine->second_cache_bytes,
                        machine->last_cache_bytes};
    numbers(w, "cache_bytes", 3, caches);
    begin(w, "known_processors", "[");
    for (int64_t i = 0; i < kk_processor_count; i++) word(w, NULL, kk_processors[i].name);
    end(w, "]");
    end_line(w);
}

/* A block or a piece: where it starts in each array, and its extents along the first axes. */
static void put_block(writer *w, const kk_tile_plan *plan, const kk_grid *grid, int64_t index) {
    int64_t count = plan->nest->operand_count, offsets[count], extents[] = {1, 1, 1};
    memset(offsets, 0, sizeof offsets);
    if (grid == &plan->blocks)
        kk_grid_locate(grid, index, count, offsets, extents);
    else
        extents[0] = kk_locate_piece(plan, index, offsets);
    begin(w, NULL, "{");
    numbers(w, "offsets", count, offsets);
    numbers(w, "extents", kk_min(grid->group->rank, KK_BLOCKED_AXES), extents);
    end(w, "}");
}

/* Axes are listed innermost first. */
OUT_OF_LINE void put_grid(writer *w, const kk_tile_plan *plan, const kk_grid *grid) {
    const kk_axis *axes = grid->group->axes;
    begin(w, "sizes", "[");
    for (int64_t i = 0; i < grid->group->rank; i++) number(w, NULL, axes[i].size);
    end(w, "]");
    begin(w, "strides", "[");
    for (int64_t i = 0; i < grid->group->rank; i++)
        numbers(w, NULL, plan->nest->operand_count, axes[i].strides);
    end(w, "]");
    numbers(w, "extents", kk_min(grid->group->rank, KK_BLOCKED_AXES), grid->block);
    number(w, "count", grid->count);
    if (!w->listener->lists_blocks) return;
    begin(w, "each", "[");
    for (int64_t i = 0; i < grid->count; i++) put_block(w, plan, grid, i);
    end(w, "]");
}

static void put_arrays(writer *w, const kk_tile_plan *plan) {
    static const char *const accesses[] = {
        [KK_ACCESS_READ] = "read", [KK_ACCESS_POSITION] = "position", [KK_ACCESS_WRITE] = "write"};
    begin(w, "arrays", "[");
    for (int64_t i = 0; i < plan->nest->operand_count; i++) {
        begin(w, NULL, "{");
        word(w, "access", accesses[plan->kernel->operands[i].access]);
        flag(w, "is_packed", plan->packs[i].is_packed);
        number(w, "bytes_ahead", kk_bytes_ahead(plan, i));
        end(w, "}");
    }
    end(w, "]");
}

void kk_report_tile_plan(const kk_listener *listener, const kk_tile_plan *plan) {
    bool is_procedure = plan->kernel->steps_at >= 0;
    writer *w = &(writer){.listener = listener};
    begin(w, NULL, "{");
    word(w, "kind", is_procedure ? "procedure" : kk_has_pieces(plan) ? "reduction" : "elementwise");
    number(w, "threads", plan->threads);
    number(w, "scratch_bytes", plan->scratch_bytes);
    number(w, "streamed_percent", 100 * plan->streamed_stripes / KK_STRIPES);
    begin(w, "layout", "{");
    number(w, "number", plan->layout - plan->kernel->layouts);
    flag(w, "is_along", kk_is_along(plan));
    number(w, "rows_abreast", plan->layout->rows);
    flag(w, "has_channels", plan->layout->channels);
    flag(w, "transposes", plan->layout->transposed);
    flag(w, "is_flat", plan->is_flat);
    end(w, "}");
    put_arrays(w, plan);
    begin(w, "blocks", "{");
    put_grid(w, plan, &plan->blocks);
    end(w, "}");
    if (kk_has_pieces(plan)) {
        number(w, "parts", kk_max(plan->pieces.parts, 1));
        number(w, "pieces_per_part", plan->pieces.per_part);
        begin(w, "pieces", "{");
        put_grid(w, plan, &plan->pieces.grid);
        flag(w, "are_spread", plan->pieces.spread);
        number(w, "per_leaf", plan->pieces.per_leaf);
        end(w, "}");
    }
    end_line(w);
}

void kk_report_product_plan(const kk_listener *listener, const kk_product_plan *plan) {
    static const char *const methods[] = {[KK_PANELS_PACKED] = "packed panels",
                                          [KK_PANELS_IN_PLACE] = "panels in place",
                                          [KK_DOTS] = "dots"};
    writer *w = &(writer){.listener = listener};
    begin(w, NULL, "{");
    word(w, "kind", "product");
    number(w, "threads", plan->threads);
    number(w, "scratch_bytes", plan->scratch_bytes);
    number(w, "m", plan->m);
    number(w, "n", plan->n);
    number(w, "depth", plan->work->depth);
    number(w, "batch", plan->batch_count);
    flag(w, "is_transposed", plan->is_transposed);
    flag(w, "has_epilogue", plan->work->epilogue);
    word(w, "method", methods[plan->method]);
    number(w, "block_depth", plan->block_depth);
    begin(w, "packed", "[");
    if (plan->packs_a) word(w, NULL, "a");
    if (plan->packs_b) word(w, NULL, "b");
    if (plan->packs_c) word(w, NULL, "c");
    end(w, "]");
    number(w, "b_bytes_ahead", plan->b_ahead);
    number(w, "part_rows", plan->rows);
    number(w, "part_columns", plan->columns);
    number(w, "parts_down", plan->down);
    number(w, "parts_across", plan->across);
    end_line(w);
}

void kk_report_contraction_plan(const kk_listener *listener, const kk_contraction_plan *plan) {
    writer *w = &(writer){.listener = listener};
    begin(w, NULL, "{");
    word(w, "kind", "contraction");
    number(w, "threads", plan->threads);
    number(w, "scratch_bytes", plan->scratch_bytes);
    number(w, "m", plan->m);
    number(w, "n", plan->work->columns);
    number(w, "depth", plan->depth);
    number(w, "groups", plan->groups);
    number(w, "taps", plan->depth / plan->run);
    word(w, "format", plan->work->format->name);
    number(w, "weight_bytes", plan->groups * plan->panels * plan->panel_bytes);
    number(w, "block_depth", plan->block_depth);
    flag(w, "packs_rows", plan->packs_a);
    flag(w, "widens", plan->widens);
    number(w, "part_rows", plan->rows);
    number(w, "part_columns", plan->block_panels * KK_PANEL_COLUMNS);
    number(w, "parts_down", plan->down);
    number(w, "parts_across", plan->across);
    end_line(w);
}

void kk_report_prologue_plan(const kk_listener *listener, const kk_prologue_plan *plan) {
    writer *w = &(writer){.listener = listener};
    begin(w, NULL, "{");
    word(w, "kind", "prologue");
    number(w, "threads", plan->threads);
    number(w, "scratch_bytes", plan->scratch_bytes);
    number(w, "m", plan->m);
    number(w, "n", plan->work->product->n);
    number(w, "depth", plan->work->product->depth);
    number(w, "batch", plan->batch_count);
    number(w, "tile_depth", plan->depth);
    number(w, "tile_columns", plan->columns);
    end_line(w);
}

void kk_report_attention_plan(const kk_listener *listener, const kk_attention_plan *plan) {
    writer *w = &(writer){.listener = listener};
    begin(w, NULL, "{");
    word(w, "kind", "attention");
    number(w, "threads", plan->threads);
    number(w, "scratch_bytes", plan->scratch_bytes);
    number(w, "queries", plan->queries);
    number(w, "keys", plan->keys);
    number(w, "batch", plan->batch_count);
    number(w, "tile_queries", plan->rows);
    flag(w, "joins_heads", plan->joins_heads);
    flag(w, "has_ranges", plan->has_ranges);
    end_line(w);
}

bool kk_report_step(const kk_listener *listener, const char *kind, int64_t site) {
    static _Thread_local int64_t start;
    if (!listener->times) return false;
    int64_t spent = kk_nanoseconds() - start;
    writer *w = &(writer){.listener = listener};
    begin(w, NULL, "{");
    number(w, "nanoseconds_before", spent);
    word(w, "kind", kind);
    number(w, "site", site);
    end_line(w);
    start = kk_nanoseconds();
    return true;
}
