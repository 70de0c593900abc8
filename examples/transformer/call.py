"""Calls the exported block, with no JAX. call.c does the same, and prints the same numbers.

kernelkiln build examples/transformer/block.mlir --name transformer
python examples/transformer/call.py generated/transformer
"""

import math
import sys

import numpy as np

import kernelkiln as kk

BATCH, LENGTH, WIDTH, HIDDEN = 2, 5, 256, 1024


def made_up(*shape):
    """Numbers from -0.1 to 0.1, in place of trained ones."""
    position = np.arange(math.prod(shape)).reshape(shape)
    return (position * position % 2003 - 1001).astype(np.float32) / 10000


def arguments(batch=BATCH, length=LENGTH):
    attention = made_up(WIDTH, 3 * WIDTH), made_up(WIDTH, WIDTH)
    return made_up(batch, length, WIDTH), *attention, made_up(WIDTH, HIDDEN), made_up(HIDDEN, WIDTH)


if __name__ == "__main__":
    y = kk.load(sys.argv[1]).block(*arguments())
    print(*(f"{number:.4f}" for number in y[-1, -1, -4:]))
