"""`specs/unseen.py` for numba."""

from typing import Any

import numpy as np
from numba import get_num_threads, njit, prange

Array = Any
f32: Any = np.float32

_THREADS = get_num_threads()


def cell_transmission(vehicles: Array, capacity: Array, arrivals: Array, steps: int) -> Array:
    out, (runs, cells) = np.empty_like(vehicles), vehicles.shape
    for part in prange(_THREADS):
        flow = np.empty(cells + 1, f32)
        for run in range(part * runs // _THREADS, (part + 1) * runs // _THREADS):
            road, start = out[run], vehicles[run]
            for c in range(cells):
                road[c] = start[c]
            for _ in range(steps):
                flow[0] = min(arrivals[run], capacity[0], f32(0.3) * (f32(60) - road[0]))
                for c in range(cells - 1):
                    room = min(capacity[c + 1], f32(0.3) * (f32(60) - road[c + 1]))
                    flow[c + 1] = min(road[c], capacity[c], room)
                flow[cells] = min(road[cells - 1], capacity[cells - 1])
                for c in range(cells):
                    road[c] += flow[c] - flow[c + 1]
    return out


def control_chart(samples: Array) -> Array:
    n = len(samples)
    means, ranges, is_out = np.empty(n), np.empty(n), np.empty(n, np.bool_)
    sum_of_means = sum_of_ranges = 0.0
    for i in prange(n):
        a, b, c, d, e = samples[i, 0], samples[i, 1], samples[i, 2], samples[i, 3], samples[i, 4]
        mean, spread = (a + b + c + d + e) / 5, max(a, b, c, d, e) - min(a, b, c, d, e)
        means[i], ranges[i] = mean, spread
        sum_of_means += mean
        sum_of_ranges += spread
    centre, usual = sum_of_means / n, sum_of_ranges / n
    for i in prange(n):
        is_out[i] = (abs(means[i] - centre) > 0.577 * usual) | (ranges[i] > 2.114 * usual)
    return means, ranges, is_out


def crop_water(low: Array, high: Array, sunlight: Array, maturity: Array) -> Array:
    days, fields = low.shape
    out = np.empty(fields, f32)
    for part in prange(_THREADS):
        first, last = part * fields // _THREADS, (part + 1) * fields // _THREADS
        used, needed = out[first:last], maturity[first:last]
        grown, pace = np.empty(len(used), f32), np.empty(len(used), f32)
        for f in range(len(used)):
            used[f], grown[f], pace[f] = 0, 0, f32(1) / needed[f]
        for day in range(days):
            cold, warm = low[day, first:last], high[day, first:last]
            sun = f32(0.0023) * sunlight[day]
            for f in range(len(used)):
                mean = f32(0.5) * (cold[f] + warm[f])
                stage = grown[f] + (min(max(mean, f32(10)), f32(30)) - f32(10)) * pace[f]
                fading = min(max(f32(3) * (stage - f32(0.8)), f32(0)), f32(0.7))
                cover = min(f32(0.3) + f32(2) * stage, f32(1.2)) - fading
                grown[f] = stage
                used[f] += cover * sun * (mean + f32(17.8)) * np.sqrt(warm[f] - cold[f])
    return out


def drug_levels(
    ka: Array, ke: Array, volume: Array, doses: Array, taken: Array, at: Array
) -> Array:
    out = np.empty((len(ka), len(at)))
    for i in prange(len(ka)):
        rise, fall = ka[i], ke[i]
        scale = rise / (volume[i] * (rise - fall))
        for t in range(len(at)):
            total = 0.0
            for k in range(len(doses)):
                since = at[t] - taken[k]
                if since > 0:
                    total += doses[k] * (np.exp(-fall * since) - np.exp(-rise * since))
            out[i, t] = scale * total
    return out


def fixation_index(genotypes: Array, is_first: Array) -> Array:
    out, first = np.empty(len(genotypes)), is_first.view(np.int8)
    for v in prange(len(genotypes)):
        row = genotypes[v]
        # numba would widen the counts to 64 bits, and so halve the lanes.
        called = copies = first_called = first_copies = np.int32(0)
        for s in range(len(row)):
            known, count = np.int8(row[s] >= 0), max(row[s], np.int8(0))
            called, copies = np.int32(called + known), np.int32(copies + count)
            first_called = np.int32(first_called + (known & first[s]))
            first_copies = np.int32(first_copies + (count & -first[s]))
        m, n = 2 * first_called, 2 * (called - first_called)
        p, q = first_copies / m, (copies - first_copies) / n
        apart = (p - q) ** 2 - p * (1 - p) / (m - 1) - q * (1 - q) / (n - 1)
        out[v] = apart / (p * (1 - q) + q * (1 - p))
    return out


def kepler_orbits(axis: Array, eccentricity: Array, phase: Array, times: Array) -> Array:
    x, y = np.empty((len(axis), len(times))), np.empty((len(axis), len(times)))
    for i in prange(len(axis)):
        a, e = axis[i], eccentricity[i]
        motion, minor = np.sqrt(398600.4418 / (a * a * a)), a * np.sqrt(1 - e * e)
        for t in range(len(times)):
            mean = phase[i] + motion * times[t]
            anomaly = mean + e * np.sin(mean)
            for _ in range(3):
                anomaly -= (anomaly - e * np.sin(anomaly) - mean) / (1 - e * np.cos(anomaly))
            x[i, t], y[i, t] = a * (np.cos(anomaly) - e), minor * np.sin(anomaly)
    return x, y


def plume(receptors: Array, stacks: Array, emissions: Array, wind: Array) -> Array:
    out, speed = np.empty(len(receptors), f32), np.hypot(wind[0], wind[1])
    cos, sin, scale = wind[0] / speed, wind[1] / speed, f32(1 / np.pi) / speed
    for i in prange(len(receptors)):
        total = f32(0)
        for k in range(len(stacks)):
            east, north = receptors[i, 0] - stacks[k, 0], receptors[i, 1] - stacks[k, 1]
            along = east * cos + north * sin
            if along > 0:
                x = max(along, f32(1))
                inverse = f32(1) / x
                narrow = np.sqrt(f32(1) + f32(1e-4) * x) * inverse * f32(1 / 0.08)
                flat = np.sqrt(f32(1) + f32(1.5e-3) * x) * inverse * f32(1 / 0.06)
                y, z = (north * cos - east * sin) * narrow, stacks[k, 2] * flat
                total += emissions[k] * narrow * flat * np.exp(f32(-0.5) * (y * y + z * z))
        out[i] = scale * total
    return out


def reprojection(points: Array, poses: Array, lenses: Array, pairs: Array, seen: Array) -> Array:
    out = np.empty_like(seen)
    for i in prange(len(pairs)):
        c, p = np.uint32(pairs[i, 0]), np.uint32(pairs[i, 1])
        x, y, z = points[p, 0], points[p, 1], points[p, 2]
        u = poses[c, 0, 0] * x + poses[c, 0, 1] * y + poses[c, 0, 2] * z + poses[c, 0, 3]
        v = poses[c, 1, 0] * x + poses[c, 1, 1] * y + poses[c, 1, 2] * z + poses[c, 1, 3]
        w = poses[c, 2, 0] * x + poses[c, 2, 1] * y + poses[c, 2, 2] * z + poses[c, 2, 3]
        inverse = 1 / w
        r2 = (u * u + v * v) * inverse * inverse
        scale = lenses[c, 0] * (1 + r2 * (lenses[c, 1] + r2 * lenses[c, 2])) * inverse
        out[i, 0], out[i, 1] = scale * u - seen[i, 0], scale * v - seen[i, 1]
    return out


@njit(inline="always")  # type: ignore[untyped-decorator]
def _lightness(t: Any) -> Any:
    return t ** f32(1 / 3) if t > f32(0.008856) else f32(7.787) * t + f32(16 / 116)


def srgb_to_lab(image: Array, to_xyz: Array, white: Array) -> Array:
    out, linear, m = np.empty(image.shape, f32), np.empty(256, f32), np.empty((3, 3), f32)
    for level in range(256):
        value = level / 255
        linear[level] = ((value + 0.055) / 1.055) ** 2.4 if value > 0.04045 else value / 12.92
    for j in range(3):
        for k in range(3):
            m[j, k] = to_xyz[j, k] / white[j]
    for line in prange(len(image)):
        row, lab = image[line], out[line]
        for i in range(len(row)):
            r, g, b = linear[row[i, 0]], linear[row[i, 1]], linear[row[i, 2]]
            x = _lightness(m[0, 0] * r + m[0, 1] * g + m[0, 2] * b)
            y = _lightness(m[1, 0] * r + m[1, 1] * g + m[1, 2] * b)
            z = _lightness(m[2, 0] * r + m[2, 1] * g + m[2, 2] * b)
            lab[i, 0] = f32(116) * y - f32(16)
            lab[i, 1], lab[i, 2] = f32(500) * (x - y), f32(200) * (y - z)
    return out


def yee_step(ez: Array, hx: Array, hy: Array, permittivity: Array, courant: Array) -> Array:
    h, w = ez.shape
    new_ez, new_hx, new_hy = np.empty_like(ez), np.empty_like(hx), np.empty_like(hy)
    for line in prange(h):
        y: Any = np.int64(line)
        row, below, old_x = ez[y], ez[min(y + 1, h - 1)], hx[y]
        out, along_x = new_ez[y], new_hx[y]
        for x in range(w - 1):
            along_x[x] = old_x[x] - courant * (row[x + 1] - row[x])
        if y < h - 1:
            old_y, along_y = hy[y], new_hy[y]
            for x in range(w):
                along_y[x] = old_y[x] + courant * (below[x] - row[x])
        if 0 < y < h - 1:
            # The row above may be another thread's, so its field is found again.
            above, old_above, here, medium = ez[y - 1], hy[y - 1], new_hy[y], permittivity[y]
            out[0], out[w - 1] = row[0], row[w - 1]
            for x in range(w - 2):
                before = old_above[x + 1] + courant * (row[x + 1] - above[x + 1])
                curl = here[x + 1] - before - along_x[x + 1] + along_x[x]
                out[x + 1] = row[x + 1] + courant * curl / medium[x + 1]
        else:
            for x in range(w):
                out[x] = row[x]
    return new_ez, new_hx, new_hy
