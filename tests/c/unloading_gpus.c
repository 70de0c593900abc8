/* Loads a library again and again, fails one of its allocations in a call on a GPU, and unloads it.
   Prints for each vendor how many allocations the call had. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dlpack.h"
/* After it, so that the entries take its tensors. */
#include "device_programs.h"

#define REQUIRE(condition)                                                                         \
    if (!(condition)) fprintf(stderr, "%s, at allocation %d\n", #condition, failing), exit(1)
#define FIND(name) ((__typeof__(name) *)dlsym(library, #name))
#define COUNT(what) ((int64_t (*)(void))dlsym(driver, "kernelkiln_simulator_" #what))()

enum { MOST_BLOCKS = 64 };

void *__libc_malloc(size_t bytes), *__libc_calloc(size_t count, size_t bytes);
void __libc_free(void *block);

static char *code_start, *code_end;
static void *blocks[MOST_BLOCKS];
static int failing, made;

static void *counted(void *block, char *caller) {
    if (caller < code_start || caller >= code_end) return block;
    if (made++ == failing) return __libc_free(block), NULL;
    REQUIRE(made <= MOST_BLOCKS);
    return blocks[made - 1] = block;
}

void *malloc(size_t bytes) { return counted(__libc_malloc(bytes), __builtin_return_address(0)); }

void *calloc(size_t count, size_t bytes) {
    return counted(__libc_calloc(count, bytes), __builtin_return_address(0));
}

void free(void *block) {
    for (int i = 0; i < MOST_BLOCKS; i++)
        if (blocks[i] == block) blocks[i] = NULL;
    __libc_free(block);
}

static int find_code(struct dl_phdr_info *object, size_t bytes, void *file) {
    for (int i = 0; !strcmp(object->dlpi_name, file) && i < object->dlpi_phnum; i++) {
        if (!(object->dlpi_phdr[i].p_flags & PF_X)) continue;
        code_start = (char *)object->dlpi_addr + object->dlpi_phdr[i].p_vaddr;
        code_end = code_start + object->dlpi_phdr[i].p_memsz;
    }
    return 0;
}

static device_programs_status embed(void *library, device_programs_context *ctx) {
    double table[] = {1, 2, 3}, weights[] = {1, 1, 1}, out = 0;
    int64_t row = -1;
    DLDataType f64 = {kDLFloat, 64, 1}, i64 = {kDLInt, 64, 1};
    DLTensor arrays[] = {
        {table, {kDLCPU}, 2, f64, (int64_t[]){1, 3}},
        {&row, {kDLCPU}, 1, i64, (int64_t[]){1}},
        {weights, {kDLCPU}, 2, f64, (int64_t[]){3, 1}},
        {&out, {kDLCPU}, 2, f64, (int64_t[]){1, 1}},
    };
    device_programs_status status =
        FIND(device_programs_embed_dlpack)(ctx, arrays, arrays + 1, arrays + 2, arrays + 3);
    REQUIRE(out == (status ? 0 : 11));
    return status;
}

/* Whether the allocation that was to fail came up at all. */
static int use_once(char *file, const char *device) {
    void *library = dlopen(file, RTLD_NOW);
    REQUIRE(library);
    device_programs_context *ctx = FIND(device_programs_context_create)();
    REQUIRE(!FIND(device_programs_context_set_device)(ctx, device, NULL));
    made = 0;
    dl_iterate_phdr(find_code, file);
    device_programs_status status = embed(library, ctx);
    int has_failed = made > failing;
    REQUIRE(status == (has_failed ? DEVICE_PROGRAMS_NO_MEMORY : DEVICE_PROGRAMS_OK));
    REQUIRE(!embed(library, ctx));
    FIND(device_programs_context_destroy)(ctx);
    REQUIRE(!dlclose(library) && !dlopen(file, RTLD_NOW | RTLD_NOLOAD));
    code_end = NULL;
    for (int i = 0; i < MOST_BLOCKS; i++) REQUIRE(!blocks[i]);
    return has_failed;
}

int main(int count, char **words) {
    const char *devices[] = {"cuda", "hip"}, *drivers[] = {"libcuda.so.1", "libamdhip64.so.7"};
    for (int vendor = 0; vendor < 2; vendor++) {
        void *driver = dlopen(drivers[vendor], RTLD_NOW);
        for (failing = 0; use_once(words[1], devices[vendor]); failing++)
            REQUIRE(!COUNT(allocations) && !COUNT(handles) && !COUNT(faults));
        printf("%d\n", failing);
    }
    return 0;
}
