/* PTX's wgmma, in which four warps multiply matrices that lie in shared memory.

   The layouts are taken from the PTX ISA. Each thread works out its own sums at once, and checks
   its share of the group's loads: at the start, and again at the wait that covers them. */
#include "driver.h"

#include "halves.h"

enum { GROUP = 128, ROWS = 64, PIECE_BYTES = 16, DEPTH_BYTES = 32, MOST_PENDING = 128 };
enum { SWIZZLE_128 = 1, FIELD = 0x3fff };

typedef struct {
    uint64_t address;
    uint32_t group;
} load;

typedef struct {
    uint32_t started, ended, open_group;
    bool has_hidden_copies;
    load ring[MOST_PENDING];
} queue;

static queue queues[MAX_THREADS];

typedef struct {
    uint64_t descriptor;
    bool is_transposed, is_signed;
} matrix;

/* Of a byte along the depth, in a row of A or a column of B. */
static uint64_t offset_in(matrix m, int line, int byte) {
    uint64_t start = (m.descriptor & FIELD) * 16, leading = (m.descriptor >> 16 & FIELD) * 16;
    uint64_t stride = (m.descriptor >> 32 & FIELD) * 16;
    int level = byte / 2;
    uint64_t plain =
        m.is_transposed ? line / 64 * leading + line % 64 * 2 + level / 8 * stride + level % 8 * 128
                        : line / 8 * stride + line % 8 * 128 + byte;
    return (start + plain) ^ ((start + plain) >> 7 & 7) << 4;
}

static void check_share(matrix m, int lines, int line) {
    queue *q = &queues[running.thread];
    if (m.descriptor >> 62 != SWIZZLE_128)
        stop_kernel(NOT_SUPPORTED, line, "only wgmma's swizzle of 128 bytes is simulated");
    for (int piece = running.thread % GROUP; piece < lines * 2; piece += GROUP) {
        uint64_t offset = m.is_transposed ? offset_in(m, piece / 16 * 8, piece % 16 * 2)
                                          : offset_in(m, piece / 2, piece % 2 * PIECE_BYTES);
        if (q->started - q->ended == MOST_PENDING)
            stop_kernel(NOT_SUPPORTED, line, "so many pending products are not simulated");
        checked_access(FIRST_SHARED_ARRAY + offset, PIECE_BYTES, PIECE_BYTES, SHARED_LOAD, line);
        q->ring[q->started++ % MOST_PENDING] = (load){FIRST_SHARED_ARRAY + offset, q->open_group};
    }
}

/* Bytes are exact as floats, and so is the sum of 32 of their products. */
static void read_line(float *terms, matrix m, int type, int line) {
    const char *memory = unchecked_shared_memory();
    for (int byte = 0; byte < DEPTH_BYTES; byte += type == OF_BYTES ? 1 : 2) {
        const void *at = memory + offset_in(m, line, byte);
        if (type == OF_BYTES)
            *terms++ = m.is_signed ? *(const int8_t *)at : *(const uint8_t *)at;
        else
            *terms++ = (type == OF_F16 ? from_f16 : from_bf16)(*(const uint16_t *)at);
    }
}

void start_group_product(uint32_t *sums, uint64_t a, uint64_t b, const group_form *form, int line) {
    matrix left = {a, form->is_a_transposed, form->is_a_signed};
    matrix right = {b, form->is_b_transposed, form->is_b_signed};
    if (queues[running.thread].has_hidden_copies)
        stop_kernel(LAUNCH_FAILED, line, "no proxy fence parts this wgmma from a copy");
    check_share(left, ROWS, line);
    check_share(right, form->columns, line);
    int lane = running.thread % 32, top = running.thread % GROUP / 32 * 16 + lane / 4;
    float rows[2][DEPTH_BYTES], columns[2][DEPTH_BYTES];
    for (int i = 0; i < 2; i++) read_line(rows[i], left, form->type, top + 8 * i);
    for (uint32_t first = 0; first < form->columns; first += 8) {
        for (int i = 0; i < 2; i++)
            read_line(columns[i], right, form->type, first + lane % 4 * 2 + i);
        for (int i = 0; i < 4; i++, sums++) {
            float sum = 0;
            for (int k = 0; k < (form->type == OF_BYTES ? 32 : 16); k++)
                sum += rows[i / 2][k] * columns[i % 2][k];
            *sums = form->type == OF_BYTES
                        ? *sums + (int32_t)sum
                        : (float_bits){(float_bits){.bits = *sums}.number + sum}.bits;
        }
    }
}

void commit_group_products(void) { queues[running.thread].open_group++; }

void wait_for_group_products(uint32_t groups_left, int line) {
    for (queue *q = &queues[running.thread]; q->ended != q->started; q->ended++) {
        const load *oldest = &q->ring[q->ended % MOST_PENDING];
        if (q->open_group - oldest->group <= groups_left) return;
        checked_access(oldest->address, PIECE_BYTES, PIECE_BYTES, SHARED_LOAD, line);
    }
}

void hide_copies(void) { queues[running.thread].has_hidden_copies = true; }

void show_copies(void) { queues[running.thread].has_hidden_copies = false; }

void forget_group_products(int threads) {
    for (queue *q = queues; q < queues + threads; q++) {
        q->ended = q->started;
        q->has_hidden_copies = false;
    }
}
