/* Every load and store of a kernel comes here, to be checked and to get the host's address. */
#include "driver.h"

/* translate.py has the same numbers. */
enum { GENERIC_SPACE = 0, SHARED_SPACE = 3, PRIVATE_TAG = 9 };
enum { MAX_ARRAYS = 256, ARRAY_ALIGNMENT = 16, SEVERAL = -1 };

/* Who has touched a byte of shared memory, and in which of the phases that barriers part. */
typedef struct {
    uint32_t phase;
    int thread;
} touch;

static _Alignas(64) char shared[MOST_SHARED_BYTES + MAX_ARRAYS * ARRAY_ALIGNMENT];
static touch touches[sizeof shared][2];
static int starts[MAX_ARRAYS];
static uint32_t phase;

/* The asynchronous copies that are on their way to each piece of shared memory. */
enum { PIECE_BYTES = 16 };
static int copies_due[sizeof shared / PIECE_BYTES], all_copies_due;
static bool is_copying;

static struct private_array {
    char *storage;
    uint32_t bytes, is_constant;
} private_arrays[MAX_ARRAYS][MAX_THREADS];

void declare_array(int number, char *storage, uint32_t bytes, int is_constant) {
    private_arrays[number][running.thread] = (struct private_array){storage, bytes, is_constant};
    if (!is_constant) poison(storage, bytes);
}

const char *unchecked_shared_memory(void) { return shared; }

void pass_barrier(void) { phase++; }

void reset_shared_memory(void) {
    const size_list *arrays = &running.kernel->shared_arrays;
    int used = 0;
    for (int i = 0; i < arrays->count; i++) {
        starts[i] = used;
        used += (arrays->sizes[i] + ARRAY_ALIGNMENT - 1) & -ARRAY_ALIGNMENT;
    }
    poison(shared, used);
    if (all_copies_due) memset(copies_due, 0, sizeof copies_due);
    all_copies_due = is_copying = 0;
    phase++;
}

static const char *verb(bool is_store) { return is_store ? "store" : "load"; }

/* Two stores are let through: the lanes of a wave often store the one value that they share. */
static void check_for_race(int start, uint32_t bytes, bool is_store, int line) {
    for (uint32_t byte = start; byte < start + bytes; byte++) {
        touch *same = &touches[byte][is_store], *opposite = &touches[byte][!is_store];
        if (opposite->phase == phase && opposite->thread != running.thread)
            stop_kernel(LAUNCH_FAILED, line,
                        "race in shared memory: no barrier parts this %s from another thread's %s",
                        verb(is_store), verb(!is_store));
        bool is_shared = same->phase == phase && same->thread != running.thread;
        *same = (touch){phase, is_shared ? SEVERAL : running.thread};
    }
}

static void check_for_copy(int start, uint32_t bytes, bool is_store, int line) {
    for (uint32_t piece = start / PIECE_BYTES; piece * PIECE_BYTES < start + bytes; piece++)
        if (copies_due[piece])
            stop_kernel(LAUNCH_FAILED, line,
                        "race in shared memory: no wait parts this %s from an asynchronous copy",
                        verb(is_store));
}

static int64_t checked_offset(int64_t offset, const char *array, int64_t size, uint32_t bytes,
                              bool is_store, int line) {
    if (offset >= 0 && offset + bytes <= size) return offset;
    stop_kernel(ILLEGAL_ADDRESS, line,
                "out-of-bounds %s of %u bytes at offset %" PRId64 " of %s of %" PRId64,
                verb(is_store), bytes, offset, array, size);
}

static uint64_t array_number(uint64_t address, uint64_t tag) {
    return (address ^ tag << TAG_SHIFT) >> WINDOW_BITS;
}

static int64_t array_offset(uint64_t address) {
    return address % (2 * WINDOW_START) - WINDOW_START;
}

static char *shared_access(uint64_t address, uint32_t bytes, bool is_store, int line) {
    const size_list *arrays = &running.kernel->shared_arrays;
    uint64_t number = array_number(address, SHARED_TAG);
    if (number >= (uint64_t)arrays->count)
        stop_kernel(ILLEGAL_ADDRESS, line, "out-of-bounds %s at %#" PRIx64 ", in no shared array",
                    verb(is_store), address);
    int start = starts[number] + checked_offset(array_offset(address), "a shared array",
                                                arrays->sizes[number], bytes, is_store, line);
    if (survey_log >= 0) return shared + start;
    if (all_copies_due && !is_copying) check_for_copy(start, bytes, is_store, line);
    check_for_race(start, bytes, is_store, line);
    return shared + start;
}

static char *private_access(uint64_t address, uint32_t bytes, bool is_store, int line) {
    struct private_array array = private_arrays[array_number(address, PRIVATE_TAG)][running.thread];
    if (is_store && array.is_constant) stop_kernel(ILLEGAL_ADDRESS, line, "store to a constant");
    const char *kind = array.is_constant ? "a constant" : "a local array";
    return array.storage +
           checked_offset(array_offset(address), kind, array.bytes, bytes, is_store, line);
}

static char *global_access(uint64_t address, uint32_t bytes, bool is_store, int line) {
    const kernel *kernel = running.kernel;
    allocation *found = allocation_near(address);
    if (!found && array_number(address, PRIVATE_TAG) < MAX_ARRAYS)
        return private_access(address, bytes, is_store, line);
    if (!found)
        stop_kernel(ILLEGAL_ADDRESS, line, "out-of-bounds %s at %#" PRIx64 ", not device memory",
                    verb(is_store), address);
    int64_t offset = checked_offset(address - found->address, "an allocation", found->size, bytes,
                                    is_store, line);
    if (!found->storage)
        stop_kernel(ILLEGAL_ADDRESS, line,
                    "%s in memory that, in stream order, is freed or not yet allocated",
                    verb(is_store));
    if (found->context->device != kernel->context->device && !found->is_on_host)
        stop_kernel(ILLEGAL_ADDRESS, line, "%s on device %d in the memory of device %d",
                    verb(is_store), kernel->context->device, found->context->device);
    if (found->is_on_host && !is_store) note_load_from_host();
    if (survey_log >= 0 && !found->is_on_host) count_access(found, address, bytes, is_store);
    return found->storage + offset;
}

static unsigned accesses;

/* For tests. It wraps around. */
EXPORT unsigned kernelkiln_simulator_accesses(void) { return accesses; }

char *checked_access(uint64_t address, uint32_t bytes, uint32_t align, uint32_t kind, int line) {
    bool is_store = kind % 2;
    int space = kind / 2;
    bool is_shared =
        space == GENERIC_SPACE ? address >> TAG_SHIFT == SHARED_TAG : space == SHARED_SPACE;
    running.kernel->steps++, accesses++;
    char *storage = is_shared ? shared_access(address, bytes, is_store, line)
                              : global_access(address, bytes, is_store, line);
    if (address & (align - 1))
        stop_kernel(vendor.is_hip ? ILLEGAL_ADDRESS : MISALIGNED_ADDRESS, line,
                    "misaligned %s: %#" PRIx64 " is not a multiple of %u", verb(is_store), address,
                    align);
    return storage;
}

char *access_for_copy(uint64_t address, int change, int line) {
    is_copying = true;
    char *storage = checked_access(address, PIECE_BYTES, PIECE_BYTES, SHARED_STORE, line);
    is_copying = false;
    copies_due[(storage - shared) / PIECE_BYTES] += change;
    all_copies_due += change;
    return storage;
}
