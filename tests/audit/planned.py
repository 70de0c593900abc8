"""A spec whose kernels have plans of each kind but the elementwise one."""

import numpy as np

import kernelkiln as kk


@kk.kernel("f32[m, n]")
def row_sum(x):
    return x.sum(1)


@kk.kernel("f32[m, n]")
def remainders(x):
    return np.fmod.reduce(x, 1)


@kk.kernel("f32[m, n]")
def gram(x):
    return x @ x.T
