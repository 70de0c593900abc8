/* Calls the kernels of program_kernels.py through each kind of entry point. */
#include <stdio.h>
#include <stdlib.h>

#include "dlpack.h"

#include "program_kernels.h"

#define LIB(name) program_kernels_##name

static void report(const char *label) {
    printf("%s: %d %s\n", label, LIB(last_status)(), LIB(last_error)());
}

static DLTensor tensor(void *data, int rank, int64_t *sizes, uint8_t code) {
    DLTensor made = {data, {kDLCPU, 0}, rank, {code, 64, 1}, sizes, NULL, 0};
    return made;
}

static void change_an_argument(void) {
    double total[3] = {0}, x[3] = {1, 2, -0.1};
    int64_t two = 2;
    LIB(accumulate)(NULL, total, x, 3);
    report("flat");
    LIB(accumulate)(NULL, total, total + 1, 2);
    report("overlap");
    DLTensor first = tensor(total, 1, &two, kDLFloat), second = tensor(x, 1, &two, kDLFloat);
    LIB(accumulate_shapes)(&first, &second);
    LIB(accumulate_dlpack)(NULL, &first, &second);
    LIB(memref1) a = {total, total, 0, {2}, {1}}, b = {x, x, 0, {2}, {1}};
    _mlir_ciface_program_kernels_accumulate(NULL, &a, &b);
    printf("total: %g %g %g\n", total[0], total[1], total[2]);
}

static void size_by_values(void) {
    int64_t height = 2, width = 3;
    DLTensor h = tensor(&height, 0, NULL, kDLInt), w = tensor(&width, 0, NULL, kDLInt);
    LIB(shape) shape;
    int32_t cells[6];
    double x[2] = {0}, ones[3] = {0};
    LIB(table_shapes)(&h, &w, &shape);
    LIB(table)(NULL, height, width, cells);
    printf("table: %d %d %d\n", (int)shape.shape[0], (int)shape.shape[1], cells[5]);
    LIB(mark_then_make)(NULL, x, 2, ones, 2);
    printf("made: %g %g %g\n", x[1], ones[1], ones[2]);
}

static void size_by_data(void) {
    double data[3] = {4, -1, 6};
    int64_t three = 3, one = 1, count = 0;
    DLTensor x = tensor(data, 1, &three, kDLFloat), calls = tensor(&count, 1, &one, kDLInt);
    LIB(shape) shapes[2];
    LIB(positives_shapes)(&x, &calls, &shapes[0], &shapes[1]);
    report("shapes");
    DLManagedTensor *kept, *size;
    LIB(positives_dlpack_new)(NULL, &x, &calls, &kept, &size);
    printf("kept: %d %g %d\n", (int)kept->dl_tensor.shape[0], ((double *)kept->dl_tensor.data)[1],
           (int)count);
    kept->deleter(kept);
    size->deleter(size);
    LIB(positives_dlpack_new)(NULL, &x, &x, &kept, &size);
    printf("failed: %d\n", !kept && !size);
}

/* Its result is asked for only after its work, so the flat entry learns the shape late. */
static void size_after_work(void) {
    double x[4] = {0}, rest[3] = {7, 7, 7};
    LIB(mark_then_shorten)(NULL, x, rest, 4);
    printf("shortened: %g %g %g\n", x[3], rest[1], rest[2]);
}

int main(void) {
    change_an_argument();
    size_by_values();
    size_by_data();
    size_after_work();
    for (int kind = 0; kind < 4; kind++) {
        char label[] = {(char)('0' + kind), 0};
        LIB(complain)(NULL, kind, 0.5f);
        report(label);
    }
    return 0;
}
