"""`np.fft`. Long transforms and their errors are in frontend/routines/test_fft_accuracy.py."""

import numpy as np
from numpy import fft

from function_table.rows import row

# Which results an infinity turns to NaN depends on the order of the butterflies.
OF_REALS = {"types": "i8 f32 f64", "values": "plain ties", "error": 64, "is_slow": True}
OF_ANY = OF_REALS | {"types": "i8 f32 c64 c128"}
# NumPy pads an empty spectrum with whatever its memory held.
OF_SPECTRA = OF_ANY | {"sizes": {"m": [3, 1, 4], "n": [2, 5]}}

for functions, options in ([fft.fft, fft.ifft], OF_ANY), ([fft.rfft, fft.ihfft], OF_REALS):
    row(functions, "T[..., n]", **options)
row([fft.irfft, fft.hfft], "T[m, n]", lambda f, x: f(x, 5, axis=0, norm="ortho"), **OF_SPECTRA)
row([fft.fft2, fft.ifft2, fft.fftn, fft.ifftn], "T[m, n]", **OF_ANY)
row([fft.rfft2, fft.rfftn], "T[m, n]", **OF_REALS)
row([fft.irfft2, fft.irfftn], "T[m, n]", lambda f, x: f(x, (3, 4), (0, 1)), **OF_SPECTRA)
row([fft.fftshift, fft.ifftshift], "T[m, n]", lambda f, x: (f(x), f(x, axes=1)))
row(
    [fft.fftfreq, fft.rfftfreq],
    "f64[n], f64",
    lambda f, x, step: (f(len(x) + 1), f(len(x) + 1, np.exp(step))),
    values="plain ties",
    error=4,
)
