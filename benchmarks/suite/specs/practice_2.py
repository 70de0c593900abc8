"""The second set of kernels to tune on."""

from typing import Any

import numpy as np

import kernelkiln as kk

Array = Any


@kk.kernel("f64[m, n], f64[n]")
def annuity_values(mortality: Array, rates: Array) -> Array:
    """Actuarial science: what a life annuity and a life insurance are worth, for each policy."""
    discount = np.cumprod(1 / (1 + rates))
    alive = np.cumprod(1 - mortality, axis=1)
    dying = np.concatenate([mortality[:, :1], alive[:, :-1] * mortality[:, 1:]], axis=1)
    return alive @ discount, dying @ discount


@kk.kernel("f32[n, 2], f32[n, 2], f32[n, 2], i32[n, 2]")
def dimuon_mass(pt: Array, eta: Array, phi: Array, charge: Array) -> Array:
    """Particle physics: the invariant mass of each pair of muons, or 0 if it fails the cuts."""
    opening = np.cosh(eta[:, 0] - eta[:, 1]) - np.cos(phi[:, 0] - phi[:, 1])
    mass = np.sqrt(2 * pt[:, 0] * pt[:, 1] * opening)
    accepted = np.all((pt > 20) & (np.abs(eta) < 2.25), axis=1)
    return np.where(accepted & (charge[:, 0] != charge[:, 1]), mass, 0)


@kk.kernel("f32[n, 4], f32[m, 4]")
def match_boxes(anchors: Array, objects: Array) -> Array:
    """Object detection: the object that each anchor overlaps most, and their IoU."""
    low = np.maximum(anchors[:, None, :2], objects[:, :2])
    high = np.minimum(anchors[:, None, 2:], objects[:, 2:])
    shared = np.clip(high - low, 0, None).prod(axis=2)
    anchor_areas = (anchors[:, 2] - anchors[:, 0]) * (anchors[:, 3] - anchors[:, 1])
    object_areas = (objects[:, 2] - objects[:, 0]) * (objects[:, 3] - objects[:, 1])
    overlap = shared / (anchor_areas[:, None] + object_areas - shared)
    return overlap.argmax(axis=1), overlap.max(axis=1)


@kk.kernel("u32[d, s], u32[k], u32[k]")
def min_hash(shingles: Array, factors: Array, offsets: Array) -> Array:
    """Text mining: the signature by which near copies of each document are found."""
    hashes = shingles[:, :, None] * factors + offsets
    return (hashes ^ (hashes >> 15)).min(axis=1)


@kk.kernel("u8[h, w], u8[h, w]")
def motion_search(frame: Array, previous: Array) -> Array:
    """Video coding: for each block of 16 by 16, the best of nine shifts, and its cost."""
    h, w = frame.shape
    current, padded = frame.astype(np.int16), np.pad(previous, 1, mode="edge")
    costs = []
    for dy in range(3):
        for dx in range(3):
            miss = np.abs(current - padded[dy : dy + h, dx : dx + w])
            costs.append(miss.reshape(h // 16, 16, w // 16, 16).sum(axis=(1, 3)))
    stacked = np.stack(costs)
    return stacked.argmin(axis=0), stacked.min(axis=0)


@kk.kernel("u16[t, h, w], u16[t, h, w], u8[t, h, w]")
def ndvi_composite(red: Array, infrared: Array, quality: Array) -> Array:
    """Remote sensing: each pixel's highest vegetation index, on dates with no cloud or shadow."""
    red = red.astype(np.float32) * 2.75e-5 - 0.2
    infrared = infrared.astype(np.float32) * 2.75e-5 - 0.2
    ndvi = (infrared - red) / (infrared + red)
    return np.where((quality & 0b11000) == 0, ndvi, -1).max(axis=0)


@kk.kernel("i16[t, c], i64[n], f32[c]")
def spike_template(recording: Array, spikes: Array, gains: Array) -> Array:
    """Neuroscience: a unit's mean waveform on each channel, less the level before it fires."""
    snippets = recording[spikes[:, None] + np.arange(-20, 41)].astype(np.float32) * gains
    return (snippets - snippets[:, :10].mean(axis=1, keepdims=True)).mean(axis=0)


@kk.kernel("f64[r, 3], f64[r], f64[a, 3], f64[a], f64[a]")
def structure_factors(hkl: Array, s2: Array, sites: Array, electrons: Array, b: Array) -> Array:
    """Crystallography: the intensity of each reflection, from atoms that vibrate."""
    scattering = electrons * np.exp(-np.outer(s2, b))
    return np.abs((scattering * np.exp(2j * np.pi * (hkl @ sites.T))).sum(axis=1)) ** 2


@kk.kernel("f64[c, c], i32[p, c]")
def tour_lengths(distances: Array, tours: Array) -> Array:
    """Operations research: the length of each round trip in a population."""
    return distances[tours, np.roll(tours, -1, axis=1)].sum(axis=1)


@kk.kernel("f32[t, s], f32[t, s], f32[s], f32[k], f32[k]")
def wind_yield(u: Array, v: Array, hub_heights: Array, speeds: Array, powers: Array) -> Array:
    """Wind energy: each site's capacity factor, from winds at 100 m and a turbine's curve."""
    at_hub = np.hypot(u, v) * (hub_heights / 100) ** (1 / 7)
    return np.interp(at_hub, speeds, powers).mean(axis=0) / powers.max()
