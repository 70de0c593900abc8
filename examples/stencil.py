"""Sobel's edge detector, on any number of images at once.

kernelkiln build examples/stencil.py
python examples/stencil.py generated/stencil
"""

import sys

import numpy as np

import kernelkiln as kk


@kk.kernel("u8[..., height, width]")
def edges(image):
    """The length of the gradient at each pixel that has all eight neighbours."""
    x = image.astype(np.float32)
    down = x[..., 2:, :] - x[..., :-2, :]
    across = x[..., :, 2:] - x[..., :, :-2]
    dy = down[..., :, :-2] + 2 * down[..., :, 1:-1] + down[..., :, 2:]
    dx = across[..., :-2, :] + 2 * across[..., 1:-1, :] + across[..., 2:, :]
    return np.sqrt(dx * dx + dy * dy)


if __name__ == "__main__":
    row, column = np.mgrid[-8:9, -16:17]
    disc = np.where(4 * row**2 + column**2 < 150, 255, 0).astype(np.uint8)
    for line in kk.load(sys.argv[1]).edges(disc):
        print("".join("#" if strength > 700 else " " for strength in line).rstrip())
