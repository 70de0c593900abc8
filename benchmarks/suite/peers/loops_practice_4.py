"""`specs/practice_4.py` for numba."""

from typing import Any

import numpy as np
from numba import get_num_threads, njit, prange

Array = Any
f32: Any = np.float32

_THREADS = get_num_threads()


def board_scores(boards: Array, opening: Array, ending: Array, weights: Array) -> Array:
    out = np.empty(len(boards), np.int64)
    for i in prange(len(boards)):
        early = late = phase = 0
        for square in range(64):
            piece = np.uint8(boards[i, square])
            early += opening[piece, square]
            late += ending[piece, square]
            phase += weights[piece]
        phase = min(phase, 24)
        out[i] = (early * phase + late * (24 - phase)) // 24
    return out


def coating_reflectance(layers: Array, indices: Array, wavelengths: Array, glass: Array) -> Array:
    out, inverses = np.empty((len(layers), len(wavelengths))), np.empty(7)
    for k in range(7):
        inverses[k] = 1 / indices[k]
    for i in prange(len(layers)):
        for j in range(len(wavelengths)):
            number = 2 * np.pi / wavelengths[j]
            er, ei, hr, hi = 1.0, 0.0, np.float64(glass), 0.0
            for k in range(7):
                phase = number * indices[k] * layers[i, k]
                cos, sin = np.cos(phase), np.sin(phase)
                over, times = sin * inverses[k], sin * indices[k]
                er, hi = cos * er - over * hi, cos * hi + times * er
                ei, hr = cos * ei + over * hr, cos * hr - times * ei
            out[i, j] = ((er - hr) ** 2 + (ei - hi) ** 2) / ((er + hr) ** 2 + (ei + hi) ** 2)
    return out


def cross_sections(energy: Array, material: Array, grid: Array, barns: Array, mix: Array) -> Array:
    out = np.empty_like(energy)
    for i in prange(len(energy)):
        below, left = 0, len(grid) - 1
        while left > 1:
            half = left >> 1
            below += half * (grid[np.uint64(below + half)] < energy[i])
            left -= half
        share = (energy[i] - grid[below]) / (grid[below + 1] - grid[below])
        low, high, densities, total = barns[below], barns[below + 1], mix[material[i]], 0.0
        for k in range(len(densities)):
            total += (low[k] + share * (high[k] - low[k])) * densities[k]
        out[i] = total
    return out


def drain_current(vgs: Array, vds: Array, vsb: Array, aspect: Array, threshold: Array) -> Array:
    current, slope = np.empty_like(vgs), np.empty_like(vgs)
    for i in prange(len(vgs)):
        over = vgs[i] - threshold - 0.4 * (np.sqrt(0.7 + vsb[i]) - 0.7**0.5)
        gain, across = 1.1e-4 * aspect[i] * (1 + 0.04 * vds[i]), min(max(over, 0.0), vds[i])
        current[i], slope[i] = gain * (over - 0.5 * across) * across, gain * across
    return current, slope


def leakage_correlation(traces: Array, states: Array, leakage: Array) -> Array:
    n, t = traces.shape
    mean = square = 0.0
    for i in range(n):
        mean += leakage[states[i]] / n
    for i in range(n):
        square += (leakage[states[i]] - mean) ** 2
    parts = np.empty((_THREADS, 3, t))
    for part in prange(_THREADS):
        sums, squares, products = parts[part, 0], parts[part, 1], parts[part, 2]
        for j in range(t):
            sums[j] = squares[j] = products[j] = 0
        for i in range(part * n // _THREADS, (part + 1) * n // _THREADS):
            trace, model = traces[i], leakage[states[i]] - mean
            for j in range(t):
                power = np.float64(trace[j])
                sums[j] += power
                squares[j] += power * power
                products[j] += power * model
    out = np.empty(t)
    for j in range(t):
        total = energy = product = 0.0
        for k in range(_THREADS):
            total += parts[k, 0, j]
            energy += parts[k, 1, j]
            product += parts[k, 2, j]
        out[j] = product / np.sqrt(square * (energy - total * total / n))
    return out


def runoff_tally(ballots: Array, values: Array, standing: Array) -> Array:
    n, ranks = ballots.shape
    # By a ballot's byte, so that -1 needs no test. Each thread's tally has its own cache lines.
    goes_to, parts = np.empty(256, np.uint8), np.empty((_THREADS, 32))
    for byte in range(256):
        goes_to[byte] = byte if byte < 11 and standing[byte] else 11
    for part in prange(_THREADS):
        tally = parts[part]
        for c in range(12):
            tally[c] = 0
        for i in range(part * n // _THREADS, (part + 1) * n // _THREADS):
            # From the last choice up, since a branch to stop at the first cannot be predicted.
            choice = np.uint8(11)
            for rank in range(ranks - 1, -1, -1):
                candidate = goes_to[np.uint8(ballots[i, np.uint64(rank)])]
                choice = candidate if candidate != 11 else choice
            tally[choice] += values[i]
    out = np.empty(12)
    for c in range(12):
        total = 0.0
        for k in range(_THREADS):
            total += parts[k, c]
        out[c] = total
    return out


def scatter_correction(spectra: Array, standard: Array) -> Array:
    out, k = np.empty_like(spectra), len(standard)
    centred, mean, square = np.empty(k, f32), f32(0), f32(0)
    for j in range(k):
        mean += standard[j] / f32(k)
    for j in range(k):
        centred[j] = standard[j] - mean
        square += centred[j] * centred[j]
    for i in prange(len(spectra)):
        row, corrected, total, product = spectra[i], out[i], f32(0), f32(0)
        # `centred` sums to zero, so the row's level drops out of the product.
        for j in range(k):
            total += row[j]
            product += row[j] * centred[j]
        level, scale = total / f32(k), square / product
        for j in range(k):
            corrected[j] = (row[j] - level) * scale + mean
    return out


def schmid_factors(grains: Array, normals: Array, directions: Array, load: Array) -> Array:
    # numba does not vectorise a running maximum, so a block of grains is the inner loop.
    out, lx, ly, lz = np.empty(len(grains), f32), load[0], load[1], load[2]
    for block in prange((len(grains) + 511) // 512):
        mine = slice(512 * block, 512 * block + 512)
        turns, best, pull = grains[mine].reshape(-1), out[mine], np.empty((3, 512), f32)
        x, y, z = pull[0], pull[1], pull[2]
        for i in range(len(best)):
            x[i] = turns[9 * i] * lx + turns[9 * i + 1] * ly + turns[9 * i + 2] * lz
            y[i] = turns[9 * i + 3] * lx + turns[9 * i + 4] * ly + turns[9 * i + 5] * lz
            z[i] = turns[9 * i + 6] * lx + turns[9 * i + 7] * ly + turns[9 * i + 8] * lz
            best[i] = 0
        for s in range(len(normals)):
            nx, ny, nz = normals[s, 0], normals[s, 1], normals[s, 2]
            dx, dy, dz = directions[s, 0], directions[s, 1], directions[s, 2]
            for i in range(len(best)):
                factor = (x[i] * nx + y[i] * ny + z[i] * nz) * (x[i] * dx + y[i] * dy + z[i] * dz)
                best[i] = max(best[i], abs(factor))
    return out


@njit(inline="always")  # type: ignore[untyped-decorator]
def _diffusivities(ice: Array, bed: Array, y: int, scale: float, out: Array) -> None:
    upper, lower, upper_bed, lower_bed = ice[y], ice[y + 1], bed[y], bed[y + 1]
    for x in range(len(out)):
        falling = lower[x + 1] + lower_bed[x + 1] - upper[x] - upper_bed[x]
        rising = upper[x + 1] + upper_bed[x + 1] - lower[x] - lower_bed[x]
        thickness = upper[x] + upper[x + 1] + lower[x] + lower[x + 1]
        out[x] = scale * thickness**5 * (falling * falling + rising * rising)


def shallow_ice(ice: Array, bed: Array, spacing: Array, years: Array) -> Array:
    h, w = ice.shape
    out, scale = np.empty((h - 2, w - 2)), 2.8e-5 / 4**6 * years / np.float64(spacing) ** 4
    # Each thread keeps the diffusivities at the corners above and below its row.
    for part in prange(_THREADS):
        first, last = part * (h - 2) // _THREADS, (part + 1) * (h - 2) // _THREADS
        corners = np.empty((2, w - 1))
        _diffusivities(ice, bed, first, scale, corners[first & 1])
        for y in range(first, last):
            upper, lower, new = corners[y & 1], corners[(y + 1) & 1], out[y]
            _diffusivities(ice, bed, y + 1, scale, lower)
            above, row, below = ice[y], ice[y + 1], ice[y + 2]
            bed_above, bed_row, bed_below = bed[y], bed[y + 1], bed[y + 2]
            for x in range(w - 2):
                here = row[x + 1] + bed_row[x + 1]
                gain = (upper[x] + lower[x]) * (row[x] + bed_row[x] - here)
                gain += (upper[x + 1] + lower[x + 1]) * (row[x + 2] + bed_row[x + 2] - here)
                gain += (upper[x] + upper[x + 1]) * (above[x + 1] + bed_above[x + 1] - here)
                gain += (lower[x] + lower[x + 1]) * (below[x + 1] + bed_below[x + 1] - here)
                new[x] = max(row[x + 1] + gain, 0.0)
    return out


def training_stress(watts: Array, threshold: Array) -> Array:
    rides, seconds = watts.shape
    power, stress = np.empty(rides), np.empty(rides)
    for r in prange(rides):
        ride, window, total = watts[r], 0, 0.0
        for t in range(30):
            window += ride[t]
        for t in range(seconds - 30):
            window += ride[t + 30] - ride[t]
            square = np.float64(window * window)
            total += square * square
        power[r] = np.sqrt(np.sqrt(total / (seconds - 30))) / 30
        stress[r] = (power[r] / threshold[r]) ** 2 * seconds / 36
    return power, stress
