"""Signals."""

import numpy as np

from benchmarks.programs.program import Program


def biquad_cascade(sections, x):
    """Second-order sections in transposed direct form II. A row is b0, b1, b2, a1, a2."""
    y = x.copy()
    for b0, b1, b2, a1, a2 in sections:
        s1 = s2 = np.float32(0)
        for i in range(len(y)):
            sample = y[i]
            y[i] = b0 * sample + s1
            s1, s2 = b1 * sample - a1 * y[i] + s2, b2 * sample - a2 * y[i]
    return y


def biquad_inputs(rng):
    sections = np.array([0.2, 0.4, 0.2, -0.4, 0.2]) * rng.uniform(0.9, 1.1, (4, 5))
    return sections.astype(np.float32), rng.uniform(1, 2, 150_000).astype(np.float32)


def smoothed_peaks(signal, width, threshold):
    """Where a moving average has a local maximum above a threshold, and how high."""
    smooth = np.convolve(signal, np.ones(width) / width, mode="same")
    middle = smooth[1:-1]
    is_peak = (middle > smooth[:-2]) & (middle > smooth[2:]) & (middle > threshold)
    return np.nonzero(is_peak)[0] + 1, middle[is_peak]


PROGRAMS = [
    Program(biquad_cascade, "f32[s, 5], f32[n]", biquad_inputs),
    Program(smoothed_peaks, "f64[n], i64, f64", lambda rng: (rng.standard_normal(80_000), 9, 0.5)),
]
