from settings import FACTOR

import kernelkiln as kk


@kk.kernel("f32[n]")
def scale(x):
    """x times the factor."""
    return x * FACTOR
