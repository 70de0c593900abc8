"""The first set of kernels to tune on."""

from typing import Any

import numpy as np

import kernelkiln as kk

Array = Any

FEED, KILL = 0.037, 0.06
EAST = (0, 1, 0, -1, 0, 1, -1, -1, 1)
NORTH = (0, 0, 1, 0, -1, 1, 1, -1, -1)
SHARES = (4 / 9, 1 / 9, 1 / 9, 1 / 9, 1 / 9, 1 / 36, 1 / 36, 1 / 36, 1 / 36)
STORES = 1009


@kk.kernel("f32[a, b, c], f32[a, b, c], f32[a, b, c]")
def acoustic_step(p: Array, previous: Array, courant: Array) -> Array:
    """Seismology: one step of the wave equation, of fourth order in space."""
    m = slice(2, -2)
    near = p[1:-3, m, m] + p[3:-1, m, m] + p[m, 1:-3, m] + p[m, 3:-1, m]
    near = near + p[m, m, 1:-3] + p[m, m, 3:-1]
    far = p[:-4, m, m] + p[4:, m, m] + p[m, :-4, m] + p[m, 4:, m] + p[m, m, :-4] + p[m, m, 4:]
    laplacian = 4 / 3 * near - 1 / 12 * far - 7.5 * p[m, m, m]
    return 2 * p[m, m, m] - previous[m, m, m] + courant[m, m, m] ** 2 * laplacian


@kk.kernel("u8[h, w, 4], u8[h, w, 3]")
def alpha_blend(overlay: Array, background: Array) -> Array:
    """Graphics: an RGBA image over an RGB one."""
    alpha = overlay[..., 3:].astype(np.int32)
    mixed = overlay[..., :3] * alpha + background * (255 - alpha)
    return ((mixed + 127) // 255).astype(np.uint8)


@kk.kernel("u8[m, n], f32[11, 4]")
def best_motif_score(reads: Array, weights: Array) -> Array:
    """Bioinformatics: the best match of a position weight matrix within each read."""
    places = reads.shape[1] - len(weights) + 1
    scores = sum(weights[k][reads[:, k : k + places]] for k in range(len(weights)))
    return np.max(scores, axis=1)


@kk.kernel("f32[p, g], f32[p]")
def corner_turn(pulses: Array, window: Array) -> Array:
    """Radar: cancel the echoes that stand still, taper, and put each range gate in a row."""
    moving = pulses[1:] - pulses[:-1]
    return (moving * window[1:, None]).T


@kk.kernel("f32[n], f32[k]")
def decimate(signal: Array, taps: Array) -> Array:
    """Signal processing: a low-pass filter, of which every third sample is kept."""
    return np.convolve(signal, taps, "valid")[::3]


@kk.kernel("f32[n, 2], f32[m, 2]")
def distance_to_route(points: Array, route: Array) -> Array:
    """Geometry: how far each point is from the nearest segment of a polyline."""
    along = route[1:] - route[:-1]
    offset = points[:, None, :] - route[:-1]
    share = np.clip((offset * along).sum(-1) / (along * along).sum(-1), 0, 1)
    return np.sqrt(((offset - share[..., None] * along) ** 2).sum(-1).min(axis=1))


@kk.kernel("f32[m, n]")
def gini(incomes: Array) -> Array:
    """Economics: the inequality of each region's sample."""
    n = incomes.shape[1]
    ranked = np.sort(incomes, axis=1)
    ranks = np.arange(1, n + 1, dtype=np.float32)
    return ((2 * ranks - n - 1) * ranked).sum(axis=1) / (n * ranked.sum(axis=1))


def _laplacian(z: Array) -> Array:
    return np.roll(z, 1, 0) + np.roll(z, -1, 0) + np.roll(z, 1, 1) + np.roll(z, -1, 1) - 4 * z


@kk.kernel("f32[h, w], f32[h, w], i64")
def gray_scott(u: Array, v: Array, steps: Array) -> Array:
    """Chemistry: steps of reaction and diffusion, on a periodic grid."""
    for _ in range(steps):
        reaction = u * v * v
        u = u + 0.16 * _laplacian(u) - reaction + FEED * (1 - u)
        v = v + 0.08 * _laplacian(v) + reaction - (FEED + KILL) * v
    return u, v


@kk.kernel("u8[h, w], u8[h, w]")
def joint_histogram(fixed: Array, moving: Array) -> Array:
    """Medical imaging: the counts from which two scans' mutual information is found."""
    pairs = (fixed // 4).astype(np.int32) * 64 + moving // 4
    return np.bincount(pairs.ravel(), minlength=64 * 64).reshape(64, 64)


@kk.kernel("f32[9, h, w], f32")
def lattice_boltzmann(f: Array, omega: Array) -> Array:
    """Fluid dynamics: one collision and streaming of D2Q9, on a periodic grid."""
    density = f.sum(axis=0)
    ux = (f[1] + f[5] + f[8] - f[3] - f[6] - f[7]) / density
    uy = (f[2] + f[5] + f[6] - f[4] - f[7] - f[8]) / density
    rest = 1 - 1.5 * (ux * ux + uy * uy)
    streamed = []
    for k in range(9):
        along = EAST[k] * ux + NORTH[k] * uy
        balance = SHARES[k] * density * (rest + 3 * along + 4.5 * along * along)
        streamed.append(np.roll(f[k] + omega * (balance - f[k]), (NORTH[k], EAST[k]), (0, 1)))
    return np.stack(streamed)


@kk.kernel("f64[m, n]")
def max_drawdown(prices: Array) -> Array:
    """Finance: the deepest fall of each series from its peak so far."""
    peak = np.maximum.accumulate(prices, axis=1)
    return ((peak - prices) / peak).max(axis=1)


@kk.kernel("f32[...], f32[...], f32[...]")
def moist_air(celsius: Array, humidity: Array, hectopascals: Array) -> Array:
    """Meteorology: the dew point, and the density of the air."""
    exponent = 17.625 * celsius / (243.04 + celsius)
    gamma = np.log(humidity) + exponent
    vapour = 6.1094 * humidity * np.exp(exponent)
    density = 100 * (hectopascals - 0.378 * vapour) / (287.05 * (celsius + 273.15))
    return 243.04 * gamma / (17.625 - gamma), density


@kk.kernel("u8[n, 2, 3]")
def pcm_to_mono(frames: Array) -> Array:
    """Audio: stereo samples of 24 bits, little end first, as one channel of floats."""
    wide = frames.astype(np.int32)
    samples = (wide[..., 0] << 8 | wide[..., 1] << 16 | wide[..., 2] << 24) >> 8
    return samples.astype(np.float32).mean(axis=1) / 2**23


@kk.kernel("f32[u, k], f32[v, k], f32[v], i32[n], i32[n]")
def predict_ratings(users: Array, items: Array, bias: Array, user: Array, item: Array) -> Array:
    """Recommender systems: a factorised model's stars for pairs of a user and an item."""
    return np.clip(3.5 + bias[item] + (users[user] * items[item]).sum(axis=1), 1, 5)


@kk.kernel("f32[n, 3, 3], f32[n, 3, 3], f32[3, 3]")
def propagate_covariances(jacobians: Array, covariances: Array, noise: Array) -> Array:
    """Robotics: the prediction step of an extended Kalman filter, for many poses."""
    return jacobians @ covariances @ jacobians.transpose(0, 2, 1) + noise


@kk.kernel("f64[m, n], f64[m], f64[n]")
def rake(table: Array, row_totals: Array, column_totals: Array) -> Array:
    """Survey statistics: three rounds of fitting a table to its known margins."""
    for _ in range(3):
        table = table * (row_totals / table.sum(axis=1))[:, None]
        table = table * (column_totals / table.sum(axis=0))
    return table


@kk.kernel("i32[n], i32[n], f64[n], f64[n], i32")
def revenue_by_store(store: Array, day: Array, price: Array, discount: Array, last: Array) -> Array:
    """Databases: a filter, and a sum for each group."""
    revenue = np.where(day <= last, price * (1 - discount), 0)
    return np.bincount(store, weights=revenue, minlength=STORES)


@kk.kernel("f32[n, 3], i32[n, 4], f32[n, 4], f32[b, 3, 4]")
def skin_vertices(positions: Array, joints: Array, weights: Array, bones: Array) -> Array:
    """Animation: each vertex moves by a blend of four bones' transforms."""
    blend = (bones[joints] * weights[:, :, None, None]).sum(axis=1)
    return np.einsum("nij,nj->ni", blend[:, :, :3], positions) + blend[:, :, 3]


@kk.kernel("f32[k, h, w]")
def stack_exposures(frames: Array) -> Array:
    """Astronomy: the mean of each pixel, with outliers pulled in to two deviations."""
    centre, spread = frames.mean(axis=0), frames.std(axis=0)
    return np.clip(frames, centre - 2 * spread, centre + 2 * spread).mean(axis=0)


@kk.kernel("f32[n], f32[n], f32[k]")
def wavetable(phase: Array, envelope: Array, table: Array) -> Array:
    """Audio: an oscillator that reads one period from a table, between its entries."""
    position = phase * (len(table) - 1)
    index = position.astype(np.int32)
    share = position - index.astype(np.float32)
    return envelope * (table[index] * (1 - share) + table[index + 1] * share)
