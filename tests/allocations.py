"""Finds what a call takes from the heap besides its results, by counting the requests to malloc."""

from __future__ import annotations

import ctypes
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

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


def build_counter(folder: Path) -> Path:
    """A library for LD_PRELOAD that adds up every request to the allocator."""
    source, library = folder / "counter.c", folder / "counter.so"
    source.write_text(_COUNTER)
    compiler = [sys.executable, "-m", "ziglang", "cc", "-O2", "-shared", "-fPIC", "-fno-builtin"]
    subprocess.run([*compiler, source, "-o", library], check=True)
    return library


def allocated_bytes(call: Callable[[], object]) -> int:
    """All that one call asks for, once warm. The counter must be preloaded."""
    counter = ctypes.c_size_t.in_dll(ctypes.CDLL(None), "allocated_bytes")
    call()
    before = counter.value
    call()
    return counter.value - before
