"""Prints the bytes that each kernel of kernels/fused takes from the heap, besides its result."""

import ctypes
import subprocess
import sys

import numpy as np

import kernelkiln as kk

ROWS, COLUMNS = 2048, 1024

_COUNTER = """
#include <stdatomic.h>
#include <stddef.h>
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);
_Atomic size_t allocated_bytes;
void *malloc(size_t n) { allocated_bytes += n; return __libc_malloc(n); }
void *calloc(size_t k, size_t n) { allocated_bytes += k * n; return __libc_calloc(k, n); }
void *realloc(void *p, size_t n) { allocated_bytes += n; return __libc_realloc(p, n); }
int posix_memalign(void **p, size_t alignment, size_t n) {
    allocated_bytes += n;
    return (*p = __libc_memalign(alignment, n)) ? 0 : 12;
}
"""


def build_counter(folder):
    """A library for LD_PRELOAD that adds up every request to the allocator."""
    source, library = folder / "counter.c", folder / "counter.so"
    source.write_text(_COUNTER)
    compiler = [sys.executable, "-m", "ziglang", "cc", "-O2", "-shared", "-fPIC", "-fno-builtin"]
    subprocess.run([*compiler, source, "-o", library], check=True)
    return library


def bytes_beyond_result(function, *arguments):
    """The least of a few calls, as a thread sets itself up once. The counter must be preloaded."""
    counter, beyond = ctypes.c_size_t.in_dll(ctypes.CDLL(None), "allocated_bytes"), []
    for _ in range(5):
        before = counter.value
        result = function(*arguments)
        beyond.append(max(0, counter.value - before - result.nbytes))
    return min(beyond)


if __name__ == "__main__":
    library, x = kk.load(sys.argv[1]), np.ones((ROWS, COLUMNS), np.float32)
    cases = dict.fromkeys(["softmax", "logsumexp", "sum", "column_sum", "argmax"], (x,))
    cases |= {"bias_gelu": (x, x[0]), "rms_norm": (x, x[0]), "layer_norm": (x, x[0], x[1])}
    cases |= {"axpy": (2.5, x, x), "black_scholes": (x, x, x, 0.1, 0.2)}
    for name, arguments in cases.items():
        print(name, bytes_beyond_result(getattr(library, name), *arguments))
    print("numpy", bytes_beyond_result(lambda: np.exp(x) / np.exp(x).sum(0)))
