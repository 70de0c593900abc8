#include <stdio.h>

#include "demo.h"

int main(void) {
    float data[3] = {1, 2, 3};
    demo_memref1 x = {data, data, 0, {3}, {1}}, y;
    _mlir_ciface_demo_scale(&y, NULL, &x);
    if (demo_last_status()) {
        fprintf(stderr, "%s\n", demo_last_error());
        return 1;
    }
    const float *scaled = y.aligned;
    printf("%g %g %g\n", scaled[0], scaled[1], scaled[2]);
    demo_free(NULL, y.allocated);
    return 0;
}
