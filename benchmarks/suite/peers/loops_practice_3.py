"""`specs/practice_3.py` for numba."""

from typing import Any

import numpy as np
from numba import njit, prange

Array = Any
f32: Any = np.float32


def boris_push(x: Array, v: Array, electric: Array, magnetic: Array, dt: Array) -> Array:
    new_x, new_v, half = np.empty_like(x), np.empty_like(v), 0.5 * dt
    for i in prange(len(x)):
        ex, ey, ez = half * electric[i, 0], half * electric[i, 1], half * electric[i, 2]
        tx, ty, tz = half * magnetic[i, 0], half * magnetic[i, 1], half * magnetic[i, 2]
        ux, uy, uz = v[i, 0] + ex, v[i, 1] + ey, v[i, 2] + ez
        px, py, pz = ux + uy * tz - uz * ty, uy + uz * tx - ux * tz, uz + ux * ty - uy * tx
        scale = 2 / (1 + tx * tx + ty * ty + tz * tz)
        ux += scale * (py * tz - pz * ty) + ex
        uy += scale * (pz * tx - px * tz) + ey
        uz += scale * (px * ty - py * tx) + ez
        new_v[i, 0], new_v[i, 1], new_v[i, 2] = ux, uy, uz
        new_x[i, 0] = x[i, 0] + dt * ux
        new_x[i, 1] = x[i, 1] + dt * uy
        new_x[i, 2] = x[i, 2] + dt * uz
    return new_x, new_v


def bray_curtis(abundance: Array) -> Array:
    m, species = abundance.shape
    out = np.empty((m, m))
    # Only one triangle is computed. A short row goes with a long one, to balance the threads.
    for turn in prange(m):
        half: Any = np.int64(turn) // 2
        i = m - 1 - half if turn % 2 else half
        for j in range(i + 1):
            first, second, apart, total = abundance[i], abundance[j], 0.0, 0.0
            for k in range(species):
                apart += abs(first[k] - second[k])
                total += first[k] + second[k]
            out[i, j] = out[j, i] = apart / total
    return out


@njit(inline="always")  # type: ignore[untyped-decorator]
def _steepest(above: Array, row: Array, below: Array, left: int, x: int, right: int) -> Any:
    here, slant = row[x], f32(0.5**0.5)
    best, code = f32(0), 0
    best, code = _steeper(here - row[right], 1, best, code)
    best, code = _steeper((here - below[right]) * slant, 2, best, code)
    best, code = _steeper(here - below[x], 4, best, code)
    best, code = _steeper((here - below[left]) * slant, 8, best, code)
    best, code = _steeper(here - row[left], 16, best, code)
    best, code = _steeper((here - above[left]) * slant, 32, best, code)
    best, code = _steeper(here - above[x], 64, best, code)
    return _steeper((here - above[right]) * slant, 128, best, code)[1]


@njit  # type: ignore[untyped-decorator]
def _steeper(drop: Any, way: int, best: Any, code: int) -> Any:
    return max(drop, best), way if drop > best else code


def flow_direction(elevation: Array) -> Array:
    h, w = elevation.shape
    out = np.empty((h, w), np.uint8)
    for line in prange(h):
        y: Any = np.int64(line)
        above, row, below = elevation[max(y - 1, 0)], elevation[y], elevation[min(y + 1, h - 1)]
        codes = out[y]
        codes[0] = _steepest(above, row, below, 0, 0, 1)
        for x in range(w - 2):
            codes[x + 1] = _steepest(above, row, below, x, x + 1, x + 2)
        codes[w - 1] = _steepest(above, row, below, w - 2, w - 1, w - 1)
    return out


@njit(inline="always")  # type: ignore[untyped-decorator]
def _flipped(spin: Any, around: Any, uniform: Any, two: Any, four: Any, is_due: Any) -> Any:
    aligned = np.int8(spin * around)
    chance = four if aligned == 4 else two
    return -spin if is_due & ((aligned <= 0) | (uniform < chance)) else spin


def ising_sweep(spins: Array, uniform: Array, beta: Array) -> Array:
    h, w = spins.shape
    two, four = np.exp(f32(-4) * beta), np.exp(f32(-8) * beta)
    for colour in range(2):
        out = np.empty_like(spins)
        for line in prange(h):
            y: Any = np.int64(line)
            above, row, below = spins[(y - 1) % h], spins[y], spins[(y + 1) % h]
            new, u, due = out[y], uniform[y], (y + colour) & 1
            for x in range(w - 2):
                around = above[x + 1] + below[x + 1] + row[x] + row[x + 2]
                new[x + 1] = _flipped(row[x + 1], around, u[x + 1], two, four, x & 1 != due)
            for x in (0, w - 1):
                around = above[x] + below[x] + row[x - 1] + row[(x + 1) % w]
                new[x] = _flipped(row[x], around, u[x], two, four, x & 1 == due)
        spins = out
    return spins


def item_response(answers: Array, ability: Array, slope: Array, level: Array, luck: Array) -> Array:
    out = np.empty(len(answers))
    for i in prange(len(answers)):
        total = 0.0
        for j in range(answers.shape[1]):
            if answers[i, j] >= 0:
                right = luck[j] + (1 - luck[j]) / (1 + np.exp(slope[j] * (level[j] - ability[i])))
                total += np.log(right if answers[i, j] == 1 else 1 - right)
        out[i] = total
    return out


def line_flows(voltage: Array, start: Array, end: Array, r: Array, x: Array, b: Array) -> Array:
    active, reactive, loss = np.empty_like(r), np.empty_like(r), np.empty_like(r)
    for i in prange(len(r)):
        inverse = 1 / (r[i] * r[i] + x[i] * x[i])
        series, shunt = complex(r[i] * inverse, -x[i] * inverse), complex(0, 0.5 * b[i])
        near = voltage[np.uint32(start[i])]
        drop = near - voltage[np.uint32(end[i])]
        sent = near * (drop * series + shunt * near).conjugate()
        active[i], reactive[i] = sent.real, sent.imag
        loss[i] = series.real * (drop.real * drop.real + drop.imag * drop.imag)
    return active, reactive, loss


def mixed_layer_depth(temperature: Array, depths: Array) -> Array:
    levels, h, w = temperature.shape
    out = np.empty((h, w), f32)
    # From the bottom up, so that the shallowest level is left and rows are read in order.
    for y in prange(h):
        row, surface = out[y], temperature[0, y]
        for x in range(w):
            row[x] = depths[levels - 1]
        for z in range(levels - 2, 0, -1):
            level, depth = temperature[z, y], depths[z]
            for x in range(w):
                row[x] = depth if abs(level[x] - surface[x]) > f32(0.25) else row[x]
    return out


def seir(s: Array, e: Array, i: Array, contacts: Array, beta: Array, days: int) -> Array:
    new_s, new_e, new_i, groups = np.empty_like(s), np.empty_like(e), np.empty_like(i), s.shape[1]
    for block in prange((len(s) + 63) // 64):
        force = np.empty(groups)
        for run in range(64 * block, min(64 * block + 64, len(s))):
            healthy, exposed, ill = new_s[run], new_e[run], new_i[run]
            for a in range(groups):
                healthy[a], exposed[a], ill[a] = s[run, a], e[run, a], i[run, a]
            for _ in range(days):
                for a in range(groups):
                    total = 0.0
                    for b in range(groups):
                        total += contacts[a, b] * ill[b]
                    force[a] = beta[run] * total
                for a in range(groups):
                    infected, onset = healthy[a] * (1 - np.exp(-force[a])), exposed[a] / 5.2
                    healthy[a] -= infected
                    exposed[a] += infected - onset
                    ill[a] += onset - ill[a] / 7
    return new_s, new_e, new_i


def soft_bits(received: Array, constellation: Array, noise: Array) -> Array:
    # numba does not vectorise a running minimum, so a block of symbols is the inner loop.
    out, scale = np.empty((len(received), 4), f32), f32(1) / noise
    for block in prange((len(received) + 255) // 256):
        mine = slice(256 * block, 256 * block + 256)
        symbols, ratios = received[mine], out[mine]
        distances, least = np.empty(256, f32), np.full((4, 2, 256), f32(1e30))
        for k in range(16):
            point = constellation[k]
            for i in range(len(symbols)):
                miss = symbols[i] - point
                distances[i] = miss.real * miss.real + miss.imag * miss.imag
            for bit in range(4):
                nearest = least[bit, (k >> bit) & 1]
                for i in range(len(symbols)):
                    nearest[i] = min(nearest[i], distances[i])
        for i in range(len(symbols)):
            for bit in range(4):
                ratios[i, bit] = (least[bit, 1, i] - least[bit, 0, i]) * scale
    return out


def von_mises(moved: Array, elements: Array, gradients: Array, lame: Array, shear: Array) -> Array:
    out = np.empty(len(elements))
    for e in prange(len(elements)):
        xx = yy = zz = xy = yz = zx = 0.0
        for a in range(4):
            node = np.uint32(elements[e, a])
            u, v, w = moved[node, 0], moved[node, 1], moved[node, 2]
            x, y, z = gradients[e, a, 0], gradients[e, a, 1], gradients[e, a, 2]
            xx, yy, zz = xx + u * x, yy + v * y, zz + w * z
            xy, yz, zx = xy + u * y + v * x, yz + v * z + w * y, zx + w * x + u * z
        # The pressure, and so `lame`, drops out of the differences.
        normal = (xx - yy) ** 2 + (yy - zz) ** 2 + (zz - xx) ** 2
        out[e] = shear * np.sqrt(2 * normal + 3 * (xy * xy + yz * yz + zx * zx))
    return out
