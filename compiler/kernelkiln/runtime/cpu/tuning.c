/* The table of tuning. tuning.h gives the reason for each field. */
#include "cpu/tuning.h"

#include <string.h>

#include "core/abi.h"

/* A row names the defaults and then its own values, and in C the later initialiser wins. */
#pragma GCC diagnostic ignored "-Woverride-init"

/* clang-format off */

/* Measured on Zen 3, with AVX2. */
#define DEFAULTS \
    .work_per_thread = 100000, \
    .tiles_per_thread = 4, \
    .largest_shared_tile = 32768, \
    .watched_tile_work = 1 << 28, \
    .tile_multiple = 256, \
    .chunks_per_thread = 16, \
    .least_chunk_work = 25000, \
    .last_to_second_cache = 32, \
    .pack_cache_divisor = 2, \
    .largest_kept_scratch = 32 << 20, \
    .shortest_padded_row = 256, \
    .most_bundled = 16, \
    .fewest_rows_to_align = 16, \
    .shortest_row_to_align = 512, \
    .aligned_cache_divisor = 4, \
    .short_row = 32, \
    .short_costly_row = 128, \
    .short_gapped_bytes = 32, \
    .short_costly_gapped_bytes = 128, \
    .costly_body = 20, \
    .smallest_flat_plane = 128, \
    .long_packed_row = 256, \
    .cycles_per_row = 24, \
    .transposed_rows = 64, \
    .transposed_cache_divisor = 8, \
    .fewest_transposed_lanes = 16, \
    .most_rows_together = 16, \
    .together_cache_divisor = 4, \
    .widest_column_block = 2048, \
    .narrowest_column_block = 256, \
    .shortest_part = 128, \
    .parts_per_thread = 8, \
    .fewest_pieces_watched = 64, \
    .most_lockstep_points = 16, \
    .fewest_lockstep_points = 4, \
    .neighbours_per_tile = 64, \
    .prefetch_above_caches = 1.25, \
    .outruns_prefetcher = false, \
    .prefetches_many_streams = true, \
    .elements_ahead = 512, \
    .elements_far_ahead = 2048, \
    .elementwise_bytes_ahead = 6144, \
    .transposed_rows_ahead = 2, \
    .transposed_columns_ahead = 16, \
    .scattered_column_gap = 4, \
    .long_prefetched_row = 8192, \
    .sparsest_prefetched_pack = 2, \
    .streams_results = true, \
    .stream_above_written = 0.5, \
    .stream_above_moved = 2, \
    .cached_results = 1.5, \
    .cached_results_and_reads = 2.5, \
    .most_streamed_results = 2, \
    .shortest_streamed_run = 2048, \
    .streamed_stripe_bytes = 128 << 10, \
    .slots_per_thread = 12000, \
    .product_parts_per_thread = 8, \
    .product_tasks_per_thread = 32, \
    .even_blocks_per_thread = 4, \
    .part_rows = 96, \
    .repacking_part_rows = 768, \
    .turned_rows = 48, \
    .block_cache_divisor = 2, \
    .group_cache_divisor = 4, \
    .kept_cache_divisor = 2, \
    .largest_kept_b = 4 << 20, \
    .packed_b_bytes_ahead = 512, \
    .b_panels_ahead = 2, \
    .b_rows_ahead = 4, \
    .rows_worth_of_weights = 8, \
    .weights_cache_divisor = 4, \
    .most_block_panels = 8, \
    .weights_part_rows = 192, \
    .weight_bytes_ahead = 8192, \
    .key_bytes_ahead = 16384, \
    .usual_thread_scratch = 1 << 20, \
    .usual_product_scratch = 16 << 20

/* What Zen 4 and Zen 5 agree on: they stream stores as fast as they read. */
#define WITH_AVX512 \
    .outruns_prefetcher = true, \
    .cached_results = 0, \
    .most_streamed_results = 4

#define AMD "AuthenticAMD"
#define INTEL "GenuineIntel"

/* With AVX-512 turned off, a processor takes a row that is without it. */
const kk_processor kk_processors[] = {
    {"zen3", {AMD, 0x19, .has_avx512 = false}, {DEFAULTS}},
    {"zen4", {AMD, 0x19, .has_avx512 = true},  {DEFAULTS, WITH_AVX512,
                                                .prefetches_many_streams = false}},
    {"zen5", {AMD, 0x1A, .has_avx512 = true},  {DEFAULTS, WITH_AVX512}},
    /* Measured on Ice Lake. */
    {"xeon", {INTEL, 6, .has_avx512 = true},   {DEFAULTS, .outruns_prefetcher = true,
                                                .elements_far_ahead = 1024,
                                                .elementwise_bytes_ahead = 2048,
                                                .streams_results = false}},

    /* Any other processor gets what the timed ones of its kind share, and no quirk of one. */
    {"generic",        {.has_avx512 = false}, {DEFAULTS}},
    {"generic-avx512", {.has_avx512 = true},  {DEFAULTS, WITH_AVX512}},
};

/* Measured on f32, with AVX2. A change here changes the bits of results. */
#define DEFAULT_ORDER \
    .along = {.per_pass = 28, .per_tail = 12}, \
    .abreast = {.fixed = 8, .per_pass = 3, .per_tail = 12}, \
    .across = {.fixed = 16, .per_step = 1}, \
    .lanes = 8, \
    .lanes_of_8_bytes = 8, \
    .along_tail_width = 32, \
    .along_tail_lanes = 8, \
    .steps_per_vector = 8, \
    .steps_per_cycle = 3, \
    .cycles_per_lookup = 1.5, \
    .cycles_per_far_lookup = 6, \
    .cycles_per_scan_step = 2, \
    .tall_column = 2048, \
    .smallest_cheap_mask = 4, \
    .cycles_without_mask = 16, \
    .share_when_tall = 0.2, \
    .pack_broadcast = 0.25, \
    .pack_reversed = 0.25, \
    .pack_transposed = 0.6, \
    .pack_near = 1, \
    .pack_far = 4, \
    .most_pack_uses = 16, \
    .pack_8_byte_factor = 2, \
    .pack_factor = 1, \
    .short_pack_factor = 1, \
    .longest_abreast = 1500, \
    .longest_read_only_abreast = 1500, \
    .fewest_long_abreast = 256, \
    .longest_piece = 16384, \
    .longest_light_piece = 16384, \
    .light_body = 12, \
    .longest_packed_piece = 2048, \
    .longest_caching_row = KK_LONGEST_CACHING_ROW, \
    .fewest_caching_rows = 4, \
    .longest_whole_across = 128, \
    .longest_piece_across = KK_LONGEST_PIECE_ACROSS, \
    .piece_across_elements = 4096, \
    .most_streams = 12, \
    .one_stream_bytes = 32 << 10, \
    .streamed_columns_elements = 3 << 20, \
    .widest_adjacent_tile = 256, \
    .piece_of_adjacent_tiles = 16, \
    .heavy_state = 4, \
    .terms_in_a_leaf = 64, \
    .chunk_work = 100000, \
    .packed_block_bytes = 2560, \
    .fewest_queries = 24, \
    .most_queries = 96, \
    .fewest_query_tiles = 8, \
    .low_tile_run = 1024, \
    .square_tile_side = 256, \
    .block_depth = 512, \
    .dot_bytes = 4096, \
    .small_b_bytes = 16 << 10, \
    .few_rows = 18, \
    .aliasing_pitch = 2048, \
    .one_stream_pitch = 256, \
    .in_place_depth = 32, \
    .huge_b_bytes = 16 << 20, \
    .huge_b_depth = 8, \
    .part_slots = 100, \
    .sum_slots = 8, \
    .lone_vector_slots = 1.5, \
    .dot_slots = 1.5, \
    .copy_slots = 0.5, \
    .turn_slots = 2

static const kk_sum_order up_to_avx2 = {DEFAULT_ORDER};

/* Masks are cheap here, but a last vector may have many idle lanes. */
static const kk_sum_order avx512 = {
    DEFAULT_ORDER,
    .along = {.per_pass = 28, .per_step = 1, .per_tail = 12, .of_idle_lanes = 1},
    .abreast = {.per_pass = 4, .per_step = 0.5, .per_tail = 12, .of_idle_lanes = 1},
    .across = {.per_tail = 4, .of_idle_lanes = 0.5},
    .lanes = 16,
    .smallest_cheap_mask = 1,
    .share_when_tall = 0.5,
    .pack_factor = 0.7,
    .short_pack_factor = 0.4,
    .longest_read_only_abreast = 4200,
    .longest_light_piece = KK_LONGEST_PIECE,
};

/* clang-format on */

const int64_t kk_processor_count = sizeof kk_processors / sizeof *kk_processors;

static bool matches(kk_processor_id row, kk_processor_id id) {
    return row.has_avx512 == id.has_avx512 &&
           (!row.vendor || (!strcmp(row.vendor, id.vendor) && row.family == id.family));
}

const kk_processor *kk_find_processor(kk_processor_id id) {
    const kk_processor *row = kk_processors;
    while (!matches(row->id, id)) row++;
    return row;
}

const kk_sum_order *kk_sum_order_of(int level) {
    return level >= KK_WIDE_LEVEL ? &avx512 : &up_to_avx2;
}
