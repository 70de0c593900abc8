/* Calls the exported block from C.

   kernelkiln build examples/transformer/block.mlir --name transformer
   cc examples/transformer/call.c -Igenerated/transformer -Lgenerated/transformer -ltransformer
   LD_LIBRARY_PATH=generated/transformer ./a.out */
#include <stdio.h>

#include "transformer.h"

enum { BATCH = 2, LENGTH = 5, WIDTH = 256, HIDDEN = 1024, COUNT = BATCH * LENGTH * WIDTH };

/* Numbers from -0.1 to 0.1, in place of trained ones. Every argument is a prefix of them. */
static float made_up[WIDTH * HIDDEN], y[COUNT];

int main(void) {
    for (int64_t i = 0; i < WIDTH * HIDDEN; i++) made_up[i] = (float)(i * i % 2003 - 1001) / 10000;
    const float *x = made_up, *w_qkv = made_up, *w_out = made_up, *w_up = made_up,
                *w_down = made_up;
    if (transformer_block(NULL, x, w_qkv, w_out, w_up, w_down, y, BATCH, LENGTH)) {
        fprintf(stderr, "%s\n", transformer_last_error());
        return 1;
    }
    printf("%.4f %.4f %.4f %.4f\n", y[COUNT - 4], y[COUNT - 3], y[COUNT - 2], y[COUNT - 1]);
    return 0;
}
