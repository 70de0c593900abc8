/* Every number that was chosen by timing, and not derived. tuning.c has the values.

   They come in two kinds. A `kk_tuning` belongs to a processor, and changes only the speed. A
   `kk_sum_order` decides in what order floating-point sums are taken, and so the bits of results.
   It belongs to an ISA level, where no processor's row can reach it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define KK_WIDE_LEVEL 2 /* AVX-512, whose vectors are whole cache lines */

/* Lengths are in elements, unless they are said to be bytes. Work is in simple instructions. A
   `..._cache_divisor` of 4 gives something a quarter of a cache. A count that sizes are rounded up
   to, marked 2^n, must be a power of two. */
typedef struct {
    /* Threads and tiles. */
    int64_t work_per_thread;     /* less is done sooner than another thread could help */
    int64_t tiles_per_thread;    /* several, so that a slow thread holds up little */
    int64_t largest_shared_tile; /* a larger one would leave the threads uneven at the end */
    int64_t watched_tile_work;   /* Ctrl-C is seen only between tiles */
    int64_t tile_multiple;       /* 2^n; whole unrolled iterations, whatever the type */
    int64_t chunks_per_thread;   /* of a native loop, whose turns may differ much in their work */
    int64_t least_chunk_work;    /* with less, starting a chunk would show in the time */

    /* Caches and scratch memory. */
    int64_t last_to_second_cache; /* a larger last cache is shared by too many cores to count on */
    int64_t pack_cache_divisor;   /* packs leave the rest of the first cache to the other arrays */
    int64_t largest_kept_scratch; /* bytes; more is too much to hold between calls */
    int64_t shortest_padded_row;  /* bytes; shorter packed rows cannot crowd one set of the cache */
    int64_t most_bundled;         /* interleaved arrays; transposes are quick up to so many rows */

    /* Packing a misaligned row that every row of a tile reads, such as a bias. */
    int64_t fewest_rows_to_align;  /* fewer do not repay the copy */
    int64_t shortest_row_to_align; /* bytes; a shorter one splits few loads */
    int64_t aligned_cache_divisor; /* the copy must stay in the first cache beside the tile */

    /* Elementwise kernels. */
    int64_t short_row;          /* 2^n; a shorter row is mostly tail, so rows are joined */
    int64_t short_costly_row;   /* the same for a costly body, which minds a tail more */
    int64_t short_gapped_bytes; /* the same for a cheap body whose rows have gaps between them */
    int64_t short_costly_gapped_bytes; /* and for a costly one */
    int64_t costly_body;               /* the work for one element from which a body is that */
    int64_t smallest_flat_plane;       /* for fewer elements, another axis makes better lanes */
    int64_t long_packed_row;           /* from here on, joining packed rows saves nothing */
    double cycles_per_row;             /* to start one; weighed against packing a longer axis */
    int64_t transposed_rows;           /* in a tile, so that both sides have long runs of memory */
    int64_t transposed_cache_divisor;  /* such a tile must stay in the second cache */

    /* Reductions. */
    int64_t fewest_transposed_lanes; /* narrower tiles are slow to transpose */
    int64_t most_rows_together;      /* long rows in a tile; each is a stream of its own */
    int64_t together_cache_divisor;  /* a second pass should find those rows in the last cache */
    int64_t widest_column_block;     /* its partial results must stay in the first cache */
    int64_t narrowest_column_block;  /* memory is slow to give shorter runs */
    int64_t shortest_part;           /* the result of less takes too long to pass between cores */
    int64_t parts_per_thread;        /* several, so that a slow thread holds up little */
    int64_t fewest_pieces_watched;   /* looking for Ctrl-C between fewer would show in the time */

    /* Procedures: scans, sorts and scatters. */
    int64_t most_lockstep_points;   /* 2^n; along a shorter axis, lanes would be idle */
    int64_t fewest_lockstep_points; /* 2^n; in a tile, when points are too few for the threads */
    int64_t neighbours_per_tile;    /* 2^n; adjacent points share lines, and threads should not */

    /* Prefetching. */
    double prefetch_above_caches; /* less than so many second caches of data is found there */
    bool outruns_prefetcher;      /* the core takes main memory faster than its prefetcher asks */
    bool prefetches_many_streams; /* false where the hardware does better alone with several */
    int64_t elements_ahead;       /* in a reduction; enough to hide the latency of a cache */
    int64_t elements_far_ahead;   /* the same for main memory, if the core outruns its prefetcher */
    int64_t elementwise_bytes_ahead;  /* likewise, for elementwise kernels */
    int64_t transposed_rows_ahead;    /* a transposed tile's runs are too short for the hardware */
    int64_t transposed_columns_ahead; /* likewise, while such a tile is being packed */
    int64_t scattered_column_gap; /* columns so many times their length apart are not one stream */
    int64_t long_prefetched_row;  /* the hardware has time to find a row of this length */
    int64_t sparsest_prefetched_pack; /* source over pack; with more, lines are missed */

    /* Streaming: non-temporal stores, which go around the caches. Shares are of the last cache. */
    bool streams_results;        /* false where such stores stall the work beside them */
    double stream_above_written; /* smaller results may still be there when they are next read */
    double stream_above_moved;   /* so may any, if the arguments and results are smaller */
    double cached_results;       /* so much is not streamed, where memory is slow to take writes */
    double cached_results_and_reads; /* but less, as the arguments push it out of the cache */
    int64_t most_streamed_results;   /* more would run short of write-combining buffers */
    int64_t shortest_streamed_run; /* bytes; a shorter one does not repay its ends and its fence */
    int64_t streamed_stripe_bytes; /* results are streamed or cached in stripes, each a long run */

    /* Matrix products. A slot is the time of one multiply-add of vectors, at full speed. */
    int64_t slots_per_thread;         /* less is done sooner than another thread could help */
    int64_t product_parts_per_thread; /* several, so that a slow thread holds up little */
    int64_t product_tasks_per_thread; /* with more, taking a task would show in the time */
    int64_t even_blocks_per_thread;   /* fewer blocks of columns must divide evenly among threads */
    int64_t part_rows;                /* few, for the same reason as `product_parts_per_thread` */
    int64_t repacking_part_rows;      /* more, where each part must pack b anew */
    int64_t turned_rows;              /* transposing fewer would use only a part of each line */
    int64_t block_cache_divisor;      /* a block of b shares the second cache with a and c */
    int64_t group_cache_divisor;      /* an epilogue should find its rows in the first cache */
    int64_t kept_cache_divisor;       /* all threads' packed b should stay in the last cache */
    int64_t largest_kept_b;           /* bytes; it bounds the scratch memory of one thread */
    int64_t packed_b_bytes_ahead;     /* hides the latency of the second cache */
    int64_t b_panels_ahead;           /* likewise, where b is read in place */
    int64_t b_rows_ahead;             /* likewise, while b is being packed */
    int64_t usual_thread_scratch; /* bytes; at a fixed place, a thread finds its own in its cache */
    int64_t usual_product_scratch; /* bytes; it bounds that for all threads together */

    /* Products with packed weights. */
    int64_t
        rows_worth_of_weights; /* fetching a weight takes as long as using it for so many rows */
    int64_t weights_cache_divisor; /* the second cache holds a block, the next, and the rows */
    int64_t most_block_panels;     /* a strip's sums then stay in the first cache */
    int64_t weights_part_rows;  /* likewise a part's in the second, between blocks of the depth */
    int64_t key_bytes_ahead;    /* in attention with few queries */
    int64_t weight_bytes_ahead; /* for a lone strip; it covers the latency of memory */
} kk_tuning;

/* The cycles that one kind of layout spends on a row of a tile, besides those for its elements. */
typedef struct {
    int64_t fixed;    /* to start and to end the row */
    int64_t per_pass; /* the same for each pass over it, which ends by combining the lanes */
    double per_step;  /* for each step of the body, since nothing hides its latency at the end */
    int64_t per_tail; /* for each masked vector that follows the whole iterations */
    double of_idle_lanes; /* the share that counts of the time of a last vector's unused lanes */
} kk_row_cycles;

typedef struct {
    /* The cost model that chooses the layout of a reduction. */
    kk_row_cycles along, abreast, across;
    int64_t lanes;                /* in a vector, for elements of up to 4 bytes */
    int64_t lanes_of_8_bytes;     /* the same for larger ones, as far as their tails cost */
    int64_t along_tail_width;     /* what is left of a row after multiples of this is its tail */
    int64_t along_tail_lanes;     /* and takes a masked vector for each so many */
    int64_t steps_per_vector;     /* for loads, stores and the loop, besides those of the body */
    double steps_per_cycle;       /* what a core sustains */
    double cycles_per_lookup;     /* for each lane of a gather that is no plain load */
    double cycles_per_far_lookup; /* and more, if each lane has a page of the table to itself */
    double cycles_per_scan_step;  /* along rows, each column waits for the one before */
    int64_t tall_column;          /* so many rows hide half the cost of starting on their columns */
    double share_when_tall;       /* what is left then of the cost of starting on a row */
    int64_t smallest_cheap_mask;  /* bytes; smaller elements have no masked loads */
    int64_t cycles_without_mask;  /* to move part of a vector of smaller ones, lane by lane */

    /* The cycles to pack an element, which that model weighs against the above. */
    double pack_broadcast;     /* one value fills a row */
    double pack_reversed;      /* vectors are turned round */
    double pack_transposed;    /* vectors are shuffled */
    double pack_near;          /* elements go one by one, but share cache lines */
    double pack_far;           /* each element is in a line of its own */
    int64_t most_pack_uses;    /* a pack that is used again is cheaper, but not without end */
    double pack_8_byte_factor; /* a vector holds half as many */
    double pack_factor;        /* wider vectors pack faster */
    double short_pack_factor; /* the same for rows of up to a cache line, which stay in registers */

    /* Rows abreast. */
    int64_t longest_abreast;           /* bytes; the rows stay in the first cache between passes */
    int64_t longest_read_only_abreast; /* bytes; with no long results, it gains for longer */
    int64_t fewest_long_abreast;       /* fewer long rows would leave threads idle */

    /* The pieces of a row. */
    int64_t longest_piece;        /* it stays in the cache, and its sum accurate */
    int64_t longest_light_piece;  /* a piece's fixed cost shows beside a quick sweep */
    int64_t light_body;           /* the work for one element up to which a sweep is that */
    int64_t longest_packed_piece; /* its pack stays in the first cache */
    int64_t longest_caching_row;  /* pieces would compute again what one sweep leaves to the next */
    int64_t fewest_caching_rows;  /* fewer such rows, left whole, would leave threads idle */
    int64_t longest_whole_across; /* a lane adds one by one, so more would lose accuracy */
    int64_t longest_piece_across; /* likewise, for a piece of a longer row */
    int64_t piece_across_elements; /* wide columns take fewer rows at a time: each is a stream */
    int64_t most_streams;     /* that a processor follows, in all the arrays of a piece together */
    int64_t one_stream_bytes; /* rows that lie within so many are as one stream */
    int64_t streamed_columns_elements; /* with fewer, short columns come from a cache */
    int64_t widest_adjacent_tile;      /* a wider one has long enough runs of memory by itself */
    int64_t piece_of_adjacent_tiles;   /* each of its rows is a stream for the prefetcher */
    int64_t heavy_state; /* a state so many times the bytes of a row's element gets taller pieces */
    int64_t terms_in_a_leaf; /* shorter pieces add to one result, since a merge costs more */

    /* The chunks of a native loop that has results. */
    int64_t chunk_work; /* as little as is worth a thread's while */

    /* Matrix products. Costs are in slots. */
    int64_t block_depth;        /* a strip of a stays in the first cache */
    int64_t dot_bytes;          /* the same, for dots */
    int64_t small_b_bytes;      /* such a b stays in the first cache as it lies */
    int64_t few_rows;           /* so few do not repay packing b */
    int64_t aliasing_pitch;     /* bytes; rows a multiple of this apart evict each other */
    int64_t one_stream_pitch;   /* bytes; rows no further apart are one stream to the prefetcher */
    int64_t in_place_depth;     /* other rows are a stream each, and it follows only so many */
    int64_t huge_b_bytes;       /* a larger b comes from main memory */
    int64_t huge_b_depth;       /* and from there it follows fewer */
    int64_t part_slots;         /* to start a part */
    int64_t sum_slots;          /* to start and to store a vector of sums */
    double lone_vector_slots;   /* one vector of sums in a row cannot hide its own latency */
    double dot_slots;           /* dots load more for each multiply-add than panels do */
    double copy_slots;          /* to pack an element */
    double turn_slots;          /* the same, if the copy transposes or gathers */
    int64_t packed_block_bytes; /* of a row of the left factor, in one block of packed weights */

    /* Attention. Each tile packs the keys again, and should stay in the second cache. */
    int64_t fewest_queries, most_queries; /* in a tile */
    int64_t fewest_query_tiles;           /* so that threads can share a single head */

    /* A factor that a prologue computes. */
    int64_t low_tile_run;     /* elements; with few rows, a tile is a few such runs of memory */
    int64_t square_tile_side; /* else it and its pack take a part of the second cache */
} kk_sum_order;

/* How a row of the table is found. */
typedef struct {
    const char *vendor; /* as CPUID spells it; in a row, null for any vendor and family */
    unsigned family;
    bool has_avx512; /* and KERNELKILN_CPU allows it, whether or not the library has such code */
} kk_processor_id;

typedef struct {
    const char *name;
    kk_processor_id id;
    kk_tuning tuning;
} kk_processor;

extern const kk_processor kk_processors[];
extern const int64_t kk_processor_count;

/* The first row that matches. There always is one. */
const kk_processor *kk_find_processor(kk_processor_id id);
const kk_sum_order *kk_sum_order_of(int level);
