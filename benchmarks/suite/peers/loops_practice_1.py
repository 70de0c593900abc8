"""`specs/practice_1.py` for numba."""

from typing import Any

import numpy as np
from numba import get_num_threads, njit, prange

from benchmarks.suite.specs.practice_1 import EAST, FEED, KILL, NORTH, SHARES, STORES

Array = Any
f32: Any = np.float32
u64: Any = np.uint64

_THREADS = get_num_threads()


def acoustic_step(p: Array, previous: Array, courant: Array) -> Array:
    out = np.empty((p.shape[0] - 4, p.shape[1] - 4, p.shape[2] - 4), f32)
    for i in prange(out.shape[0]):
        two_back, back, plane, on, two_on = p[i], p[i + 1], p[i + 2], p[i + 3], p[i + 4]
        before, speed = previous[i + 2], courant[i + 2]
        for j in range(out.shape[1]):
            y = j + 2
            for k in range(out.shape[2]):
                x = k + 2
                near = back[y, x] + on[y, x] + plane[j + 1, x] + plane[j + 3, x]
                near += plane[y, k + 1] + plane[y, k + 3]
                far = two_back[y, x] + two_on[y, x] + plane[j, x] + plane[j + 4, x]
                far += plane[y, k] + plane[y, k + 4]
                laplacian = f32(4 / 3) * near - f32(1 / 12) * far - f32(7.5) * plane[y, x]
                change = speed[y, x] * speed[y, x] * laplacian
                out[i, j, k] = f32(2) * plane[y, x] - before[y, x] + change
    return out


def alpha_blend(overlay: Array, background: Array) -> Array:
    out = np.empty_like(background)
    for i in prange(len(out)):
        above, below, row = overlay[i].ravel(), background[i].ravel(), out[i].ravel()
        for j in range(out.shape[1]):
            alpha = above[4 * j + 3]
            for c in range(3):
                mixed = above[4 * j + c] * alpha + below[3 * j + c] * np.uint8(255 - alpha)
                row[3 * j + c] = np.uint16(mixed + 127) // np.uint16(255)
    return out


def best_motif_score(reads: Array, weights: Array) -> Array:
    out = np.empty(len(reads), f32)
    for i in prange(len(reads)):
        read, best = reads[i], f32(-1e30)
        for place in range(len(read) - 10):
            score = f32(0)
            for k in range(11):
                score += weights[k, read[place + k]]
            best = max(best, score)
        out[i] = best
    return out


def corner_turn(pulses: Array, window: Array) -> Array:
    count, gates = pulses.shape[0] - 1, pulses.shape[1]
    out = np.empty((gates, count), f32)
    for block in prange((gates + 63) // 64):
        tile = np.empty(64 * 64, f32)
        left, width = 64 * block, min(64, gates - 64 * block)
        for top in range(0, count, 64):
            height = min(64, count - top)
            for p in range(height):
                old, new = pulses[top + p, left:], pulses[top + p + 1, left:]
                taper = window[top + p + 1]
                for g in range(width):
                    tile[64 * p + g] = (new[g] - old[g]) * taper
            for g in range(width):
                target = out[left + g, top:]
                for p in range(height):
                    target[p] = tile[64 * p + g]
    return out


def decimate(signal: Array, taps: Array) -> Array:
    out, backwards = np.empty((len(signal) - len(taps)) // 3 + 1, f32), taps[::-1].copy()
    for i in prange(len(out)):
        total = f32(0)
        for k in range(len(backwards)):
            # An unsigned index needs no test for a negative one.
            total += signal[u64(3 * i + k)] * backwards[k]
        out[i] = total
    return out


def distance_to_route(points: Array, route: Array) -> Array:
    # numba does not vectorise a running minimum, so a block of points is the inner loop.
    out = np.empty(len(points), f32)
    for block in prange((len(points) + 127) // 128):
        mine = slice(128 * block, 128 * block + 128)
        xs, ys, least = points[mine, 0].copy(), points[mine, 1].copy(), out[mine]
        for i in range(len(least)):
            least[i] = 1e30
        for k in range(len(route) - 1):
            x, y = route[k, 0], route[k, 1]
            along_x, along_y = route[k + 1, 0] - x, route[k + 1, 1] - y
            inverse = f32(1) / (along_x * along_x + along_y * along_y)
            for i in range(len(least)):
                dx, dy = xs[i] - x, ys[i] - y
                share = min(max((dx * along_x + dy * along_y) * inverse, f32(0)), f32(1))
                dx, dy = dx - share * along_x, dy - share * along_y
                least[i] = min(least[i], dx * dx + dy * dy)
        for i in range(len(least)):
            least[i] = np.sqrt(least[i])
    return out


def gini(incomes: Array) -> Array:
    out, n = np.empty(len(incomes), f32), incomes.shape[1]
    for i in prange(len(incomes)):
        ranked, weighted, total = np.sort(incomes[i]), f32(0), f32(0)
        for j in range(n):
            weighted += f32(2 * j + 1 - n) * ranked[j]
            total += ranked[j]
        out[i] = weighted / (f32(n) * total)
    return out


@njit(inline="always")  # type: ignore[untyped-decorator]
def _react(
    u: Array, v: Array, above: int, y: int, below: int, left: int, x: int, right: int
) -> Any:
    a, b = u[y, x], v[y, x]
    spread_a = u[above, x] + u[below, x] + u[y, left] + u[y, right] - f32(4) * a
    spread_b = v[above, x] + v[below, x] + v[y, left] + v[y, right] - f32(4) * b
    return (
        a + f32(0.16) * spread_a - a * b * b + f32(FEED) * (f32(1) - a),
        b + f32(0.08) * spread_b + a * b * b - f32(FEED + KILL) * b,
    )


def gray_scott(u: Array, v: Array, steps: int) -> Array:
    h, w = u.shape
    us, vs = (np.empty_like(u), np.empty_like(u)), (np.empty_like(v), np.empty_like(v))
    for step in range(steps):
        new_u, new_v = us[step % 2], vs[step % 2]
        for row in prange(h):
            y: Any = np.int64(row)
            up, down = (y - 1) % h, (y + 1) % h
            new_u[y, 0], new_v[y, 0] = _react(u, v, up, y, down, w - 1, 0, 1)
            for x in range(w - 2):
                new_u[y, x + 1], new_v[y, x + 1] = _react(u, v, up, y, down, x, x + 1, x + 2)
            new_u[y, -1], new_v[y, -1] = _react(u, v, up, y, down, w - 2, w - 1, 0)
        u, v = new_u, new_v
    return u, v


def joint_histogram(fixed: Array, moving: Array) -> Array:
    counts, h = np.zeros((_THREADS, 64 * 64), np.int64), len(fixed)
    for thread in prange(_THREADS):
        mine = counts[thread]
        for i in range(h * thread // _THREADS, h * (thread + 1) // _THREADS):
            first, second = fixed[i], moving[i]
            for j in range(len(first)):
                mine[(first[j] >> 2) * 64 + (second[j] >> 2)] += 1
    return counts.sum(axis=0).reshape(64, 64)


def lattice_boltzmann(f: Array, omega: Array) -> Array:
    out, (_, h, w) = np.empty_like(f), f.shape
    for y in prange(h):
        density, ux, uy = np.empty(w, f32), np.empty(w, f32), np.empty(w, f32)
        for x in range(w):
            east, west = f[1, y, x] + f[5, y, x] + f[8, y, x], f[3, y, x] + f[6, y, x] + f[7, y, x]
            north = f[2, y, x] + f[5, y, x] + f[6, y, x]
            south = f[4, y, x] + f[7, y, x] + f[8, y, x]
            total = f[0, y, x] + f[2, y, x] + f[4, y, x] + east + west
            density[x], ux[x], uy[x] = total, (east - west) / total, (north - south) / total
        for k in range(9):
            cx, cy, share, shift = f32(EAST[k]), f32(NORTH[k]), f32(SHARES[k]), EAST[k] % w
            row = out[k, (np.int64(y) + NORTH[k]) % h]
            for start, target in ((0, row[shift:]), (w - shift, row[:shift])):
                old, mass, us, vs = f[k, y, start:], density[start:], ux[start:], uy[start:]
                for x in range(len(target)):
                    along = cx * us[x] + cy * vs[x]
                    rest = f32(1) - f32(1.5) * (us[x] * us[x] + vs[x] * vs[x])
                    balance = share * mass[x] * (rest + along * (f32(3) + f32(4.5) * along))
                    target[x] = old[x] + omega * (balance - old[x])
    return out


def max_drawdown(prices: Array) -> Array:
    out = np.empty(len(prices))
    for i in prange(len(prices)):
        peak, deepest = prices[i, 0], 0.0
        for j in range(prices.shape[1]):
            peak = max(peak, prices[i, j])
            deepest = max(deepest, (peak - prices[i, j]) / peak)
        out[i] = deepest
    return out


def moist_air(celsius: Array, humidity: Array, hectopascals: Array) -> Array:
    dew_point, density = np.empty_like(celsius), np.empty_like(celsius)
    for i in prange(celsius.shape[0]):
        for j in range(celsius.shape[1]):
            t = celsius[i, j]
            exponent = f32(17.625) * t / (f32(243.04) + t)
            gamma = np.log(humidity[i, j]) + exponent
            vapour = f32(6.1094) * humidity[i, j] * np.exp(exponent)
            dry = hectopascals[i, j] - f32(0.378) * vapour
            dew_point[i, j] = f32(243.04) * gamma / (f32(17.625) - gamma)
            density[i, j] = f32(100 / 287.05) * dry / (t + f32(273.15))
    return dew_point, density


def pcm_to_mono(frames: Array) -> Array:
    out, flat = np.empty(len(frames), f32), frames.ravel()
    for block in prange((len(out) + 4095) // 4096):
        source, target = flat[6 * 4096 * block :], out[4096 * block : 4096 * block + 4096]
        for i in range(len(target)):
            left = source[6 * i] << 8 | source[6 * i + 1] << 16 | source[6 * i + 2] << 24
            right = source[6 * i + 3] << 8 | source[6 * i + 4] << 16 | source[6 * i + 5] << 24
            target[i] = (f32(np.int32(left)) + f32(np.int32(right))) * f32(2.0**-32)
    return out


def predict_ratings(users: Array, items: Array, bias: Array, user: Array, item: Array) -> Array:
    out = np.empty(len(user), f32)
    for i in prange(len(user)):
        taste, traits, total = users[user[i]], items[item[i]], f32(0)
        for k in range(len(taste)):
            total += taste[k] * traits[k]
        out[i] = min(max(f32(3.5) + bias[item[i]] + total, f32(1)), f32(5))
    return out


def propagate_covariances(jacobians: Array, covariances: Array, noise: Array) -> Array:
    # Flat blocks give LLVM constant strides, and indices that it knows are not negative.
    out = np.empty_like(covariances)
    all_f, all_p, all_out, q = jacobians.ravel(), covariances.ravel(), out.ravel(), noise.ravel()
    for block in prange((len(out) + 255) // 256):
        mine = slice(9 * 256 * block, 9 * 256 * (block + 1))
        f, p, target = all_f[mine], all_p[mine], all_out[mine]
        for n in range(len(target) // 9):
            at = 9 * n
            for i in range(3):
                x, y, z = f[at + 3 * i], f[at + 3 * i + 1], f[at + 3 * i + 2]
                a = x * p[at] + y * p[at + 3] + z * p[at + 6]
                b = x * p[at + 1] + y * p[at + 4] + z * p[at + 7]
                c = x * p[at + 2] + y * p[at + 5] + z * p[at + 8]
                for j in range(3):
                    product = a * f[at + 3 * j] + b * f[at + 3 * j + 1] + c * f[at + 3 * j + 2]
                    target[at + 3 * i + j] = product + q[3 * i + j]
    return out


def rake(table: Array, row_totals: Array, column_totals: Array) -> Array:
    out, (m, n) = np.empty_like(table), table.shape
    factors, sums = np.ones(n), np.empty((_THREADS, n))
    for turn in range(3):
        source = out if turn else table
        for thread in prange(_THREADS):
            mine = sums[thread]
            for j in range(n):
                mine[j] = 0
            for i in range(m * thread // _THREADS, m * (thread + 1) // _THREADS):
                row, target, total = source[i], out[i], 0.0
                for j in range(n):
                    total += row[j] * factors[j]
                scale = row_totals[i] / total
                # A loop that reads one name and writes another is not vectorised if they overlap.
                if turn:
                    for j in range(n):
                        target[j] *= factors[j] * scale
                        mine[j] += target[j]
                else:
                    for j in range(n):
                        target[j] = row[j] * scale
                        mine[j] += target[j]
        for j in range(n):
            total = 0.0
            for part in range(_THREADS):
                total += sums[part, j]
            factors[j] = column_totals[j] / total
    for i in prange(m):
        for j in range(n):
            out[i, j] *= factors[j]
    return out


def revenue_by_store(store: Array, day: Array, price: Array, discount: Array, last: int) -> Array:
    totals, n = np.zeros((_THREADS, STORES)), len(store)
    for thread in prange(_THREADS):
        mine = totals[thread]
        for i in range(n * thread // _THREADS, n * (thread + 1) // _THREADS):
            mine[store[i]] += price[i] * (1 - discount[i]) * (day[i] <= last)
    return totals.sum(axis=0)


def skin_vertices(positions: Array, joints: Array, weights: Array, bones: Array) -> Array:
    out, flat = np.empty_like(positions), bones.ravel()
    for i in prange(len(out)):
        x, y, z = positions[i, 0], positions[i, 1], positions[i, 2]
        moved_x = moved_y = moved_z = f32(0)
        for k in range(4):
            at, weight = 12 * np.int64(np.uint32(joints[i, k])), weights[i, k]
            moved_x += weight * (flat[at] * x + flat[at + 1] * y + flat[at + 2] * z + flat[at + 3])
            at += 4
            moved_y += weight * (flat[at] * x + flat[at + 1] * y + flat[at + 2] * z + flat[at + 3])
            at += 4
            moved_z += weight * (flat[at] * x + flat[at + 1] * y + flat[at + 2] * z + flat[at + 3])
        out[i, 0], out[i, 1], out[i, 2] = moved_x, moved_y, moved_z
    return out


def stack_exposures(frames: Array) -> Array:
    count, h, w = frames.shape
    out, share = np.empty((h, w), f32), f32(1 / count)
    for y in prange(h):
        centre, reach, row = np.empty(w, f32), np.empty(w, f32), out[y]
        for x in range(w):
            centre[x] = reach[x] = row[x] = 0
        for k in range(count):
            for x in range(w):
                centre[x] += frames[k, y, x] * share
        for k in range(count):
            for x in range(w):
                miss = frames[k, y, x] - centre[x]
                reach[x] += miss * miss
        for x in range(w):
            reach[x] = f32(2) * np.sqrt(reach[x] * share)
        for k in range(count):
            for x in range(w):
                kept = min(max(frames[k, y, x], centre[x] - reach[x]), centre[x] + reach[x])
                row[x] += kept * share
    return out


def wavetable(phase: Array, envelope: Array, table: Array) -> Array:
    out, last = np.empty_like(phase), f32(len(table) - 1)
    for i in prange(len(phase)):
        position = phase[i] * last
        index = np.uint32(position)
        share = position - f32(index)
        out[i] = envelope[i] * (table[index] * (f32(1) - share) + table[index + 1] * share)
    return out
