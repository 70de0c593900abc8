"""`specs/practice_2.py` for numba."""

from typing import Any

import numpy as np
from numba import get_num_threads, prange

Array = Any
f32: Any = np.float32

_THREADS = get_num_threads()


def annuity_values(mortality: Array, rates: Array) -> Array:
    annuity, insurance = np.empty(len(mortality)), np.empty(len(mortality))
    discount, factor = np.empty(len(rates)), 1.0
    for year in range(len(rates)):
        factor /= 1 + rates[year]
        discount[year] = factor
    for i in prange(len(mortality)):
        alive, living, dying = 1.0, 0.0, 0.0
        for year in range(len(discount)):
            dying += alive * mortality[i, year] * discount[year]
            alive *= 1 - mortality[i, year]
            living += alive * discount[year]
        annuity[i], insurance[i] = living, dying
    return annuity, insurance


def dimuon_mass(pt: Array, eta: Array, phi: Array, charge: Array) -> Array:
    out = np.empty(len(pt), f32)
    for i in prange(len(pt)):
        hard = min(pt[i, 0], pt[i, 1]) > f32(20)
        central = max(abs(eta[i, 0]), abs(eta[i, 1])) < f32(2.25)
        if hard & central & (charge[i, 0] != charge[i, 1]):
            opening = np.cosh(eta[i, 0] - eta[i, 1]) - np.cos(phi[i, 0] - phi[i, 1])
            out[i] = np.sqrt(f32(2) * pt[i, 0] * pt[i, 1] * opening)
        else:
            out[i] = 0
    return out


def match_boxes(anchors: Array, objects: Array) -> Array:
    # numba does not vectorise a running maximum, so a block of anchors is the inner loop.
    matches, overlaps = np.empty(len(anchors), np.int64), np.empty(len(anchors), f32)
    for block in prange((len(anchors) + 255) // 256):
        mine = slice(256 * block, 256 * block + 256)
        sides, match, best = anchors[mine].T.copy(), matches[mine], overlaps[mine]
        left, top, right, bottom = sides[0], sides[1], sides[2], sides[3]
        for i in range(len(best)):
            match[i], best[i] = 0, 0
        for k in range(len(objects)):
            x0, y0, x1, y1 = objects[k, 0], objects[k, 1], objects[k, 2], objects[k, 3]
            for i in range(len(best)):
                width = max(min(right[i], x1) - max(left[i], x0), f32(0))
                shared = width * max(min(bottom[i], y1) - max(top[i], y0), f32(0))
                areas = (right[i] - left[i]) * (bottom[i] - top[i]) + (x1 - x0) * (y1 - y0)
                overlap = shared / (areas - shared)
                match[i] = k if overlap > best[i] else match[i]
                best[i] = max(best[i], overlap)
    return matches, overlaps


def min_hash(shingles: Array, factors: Array, offsets: Array) -> Array:
    out = np.empty((len(shingles), len(factors)), np.uint32)
    for i in prange(len(shingles)):
        document = shingles[i]
        for k in range(len(factors)):
            factor, offset, least = factors[k], offsets[k], np.uint32(0xFFFFFFFF)
            for j in range(len(document)):
                mixed = np.uint32(document[j] * factor + offset)
                least = min(least, np.uint32(mixed ^ (mixed >> np.uint32(15))))
            out[i, k] = least
    return out


def motion_search(frame: Array, previous: Array) -> Array:
    h, w = frame.shape
    shifts, costs = np.empty((h // 16, w // 16), np.int64), np.empty((h // 16, w // 16), np.int64)
    for band in prange(h // 16):
        top: Any = 16 * np.int64(band)
        padded, columns = np.empty((18, w + 2), np.uint8), np.empty(w, np.uint16)
        for y in range(18):
            source, target = previous[min(max(top + y - 1, 0), h - 1)], padded[y]
            target[0], target[w + 1] = source[0], source[w - 1]
            for x in range(w):
                target[x + 1] = source[x]
        for shift in range(9):
            for x in range(w):
                columns[x] = 0
            for y in range(16):
                new, old = frame[top + y], padded[y + shift // 3, shift % 3 :]
                for x in range(w):
                    columns[x] += np.uint8(max(new[x], old[x]) - min(new[x], old[x]))
            for block in range(w // 16):
                cost = 0
                for x in range(16):
                    cost += columns[16 * block + x]
                if shift == 0 or cost < costs[band, block]:
                    shifts[band, block], costs[band, block] = shift, cost
    return shifts, costs


def ndvi_composite(red: Array, infrared: Array, quality: Array) -> Array:
    dates, h, w = red.shape
    out = np.empty((h, w), f32)
    for y in prange(h):
        best = out[y]
        for x in range(w):
            best[x] = -1
        for t in range(dates):
            reds, infrareds, flags = red[t, y], infrared[t, y], quality[t, y]
            for x in range(w):
                r = f32(reds[x]) * f32(2.75e-5) - f32(0.2)
                n = f32(infrareds[x]) * f32(2.75e-5) - f32(0.2)
                ndvi = (n - r) / (n + r)
                best[x] = max(best[x], f32(-1) if flags[x] & 0b11000 else ndvi)
    return out


def spike_template(recording: Array, spikes: Array, gains: Array) -> Array:
    n, channels, flat = len(spikes), len(gains), recording.ravel()
    sums, out = np.zeros((_THREADS, 61 * channels), f32), np.empty((61, channels), f32)
    for thread in prange(_THREADS):
        mine = sums[thread]
        for i in range(n * thread // _THREADS, n * (thread + 1) // _THREADS):
            snippet = flat[(spikes[i] - 20) * channels :]
            for j in range(len(mine)):
                mine[j] += f32(snippet[j])
    total = sums.sum(axis=0).reshape(61, channels)
    for c in range(channels):
        level, scale = f32(0), gains[c] / f32(n)
        for t in range(10):
            level += total[t, c] * f32(0.1)
        for t in range(61):
            out[t, c] = (total[t, c] - level) * scale
    return out


def structure_factors(hkl: Array, s2: Array, sites: Array, electrons: Array, b: Array) -> Array:
    out = np.empty(len(hkl))
    for i in prange(len(hkl)):
        real = imaginary = 0.0
        for a in range(len(sites)):
            turns = hkl[i, 0] * sites[a, 0] + hkl[i, 1] * sites[a, 1] + hkl[i, 2] * sites[a, 2]
            scattering = electrons[a] * np.exp(-s2[i] * b[a])
            real += scattering * np.cos(2 * np.pi * turns)
            imaginary += scattering * np.sin(2 * np.pi * turns)
        out[i] = real * real + imaginary * imaginary
    return out


def tour_lengths(distances: Array, tours: Array) -> Array:
    out = np.empty(len(tours))
    for i in prange(len(tours)):
        tour = tours[i]
        total = distances[tour[-1], tour[0]]
        for j in range(len(tour) - 1):
            # An unsigned index needs no test for a negative one.
            total += distances[np.uint32(tour[j]), np.uint32(tour[j + 1])]
        out[i] = total
    return out


def wind_yield(u: Array, v: Array, hub_heights: Array, speeds: Array, powers: Array) -> Array:
    hours, sites = u.shape
    sums, factors, slopes = np.zeros((_THREADS, sites), f32), np.empty(sites, f32), powers.copy()
    for j in range(sites):
        factors[j] = (hub_heights[j] / f32(100)) ** f32(1 / 7)
    for k in range(len(speeds) - 1):
        slopes[k] = (powers[k + 1] - powers[k]) / (speeds[k + 1] - speeds[k])
    for thread in prange(_THREADS):
        mine, winds, places = sums[thread], np.empty(sites, f32), np.empty(sites, np.uint32)
        for t in range(hours * thread // _THREADS, hours * (thread + 1) // _THREADS):
            for j in range(sites):
                wind = np.sqrt(u[t, j] * u[t, j] + v[t, j] * v[t, j]) * factors[j]
                winds[j], places[j] = min(max(wind, speeds[0]), speeds[-1]), 0
            # A whole row bisects in step, so that no branch depends on the wind.
            span = len(speeds) - 1
            while span > 1:
                half = np.uint32(span // 2)
                for j in range(sites):
                    places[j] += half * np.uint32(speeds[places[j] + half] <= winds[j])
                span -= span // 2
            for j in range(sites):
                at = places[j]
                mine[j] += powers[at] + slopes[at] * (winds[j] - speeds[at])
    return sums.sum(axis=0) / (f32(hours) * powers.max())
