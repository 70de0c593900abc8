#include "os/memory.h"

#include <stdbool.h>
#include <stdlib.h>

#include "os/pages.h"

/* A large array takes several times longer to fault in through small pages than to fill. */
#define LARGE (2 * KK_HUGE_PAGE)

void *kk_allocate(int64_t bytes) {
    bool is_large = bytes >= LARGE;
    size_t size = bytes > 0 ? (size_t)bytes : 1;
    void *memory;
    if (posix_memalign(&memory, is_large ? KK_HUGE_PAGE : KK_ALIGNMENT, size)) return NULL;
    if (is_large) kk_prefer_huge_pages(memory, bytes);
    return memory;
}

/* posix_memalign trims what it takes from the heap. Once that is freed, it is too small for the
   same request, so a heap that keeps its memory would grow with every call. */
void *kk_allocate_within(int64_t bytes, void **whole) {
    if (bytes < LARGE) return *whole = kk_allocate(bytes);
    if (!(*whole = malloc((size_t)bytes + KK_HUGE_PAGE))) return NULL;
    char *memory = (char *)*whole + -(uintptr_t)*whole % KK_HUGE_PAGE;
    kk_prefer_huge_pages(memory, bytes);
    return memory;
}

void kk_free(void *memory) { free(memory); }
