"""Kernels that are set aside. Whoever tunes the compiler must not read or profile them."""

from typing import Any

import numpy as np

import kernelkiln as kk

Array = Any


@kk.kernel("f32[r, c], f32[c], f32[r], i64")
def cell_transmission(vehicles: Array, capacity: Array, arrivals: Array, steps: Array) -> Array:
    """Traffic engineering: steps of the queues along a motorway, for many levels of demand."""
    for _ in range(steps):
        sending = np.minimum(vehicles, capacity)
        room = np.minimum(capacity, 0.3 * (60 - vehicles))
        entering = np.minimum(np.concatenate([arrivals[:, None], sending[:, :-1]], axis=1), room)
        leaving = np.concatenate([entering[:, 1:], sending[:, -1:]], axis=1)
        vehicles = vehicles + entering - leaving
    return vehicles


@kk.kernel("f64[n, 5]")
def control_chart(samples: Array) -> Array:
    """Quality control: the mean and range of each sample of five, and if it is out of limits."""
    means, ranges = samples.mean(axis=1), samples.max(axis=1) - samples.min(axis=1)
    usual = ranges.mean()
    is_out = (np.abs(means - means.mean()) > 0.577 * usual) | (ranges > 2.114 * usual)
    return means, ranges, is_out


@kk.kernel("f32[t, f], f32[t, f], f32[t], f32[f]")
def crop_water(low: Array, high: Array, sunlight: Array, maturity: Array) -> Array:
    """Agronomy: the water that each field's crop uses in a season, as warm days make it grow."""
    mean = (low + high) / 2
    grown = np.cumsum(np.clip(mean, 10, 30) - 10, axis=0) / maturity
    cover = np.clip(0.3 + 2 * grown, 0.3, 1.2) - np.clip(3 * (grown - 0.8), 0, 0.7)
    evaporation = 0.0023 * sunlight[:, None] * (mean + 17.8) * np.sqrt(high - low)
    return (cover * evaporation).sum(axis=0)


@kk.kernel("f64[p], f64[p], f64[p], f64[k], f64[k], f64[t]")
def drug_levels(
    ka: Array, ke: Array, volume: Array, doses: Array, taken: Array, at: Array
) -> Array:
    """Pharmacokinetics: each patient's concentration over a course of tablets."""
    since = np.maximum(at[:, None] - taken, 0)
    curves = np.exp(-ke[:, None, None] * since) - np.exp(-ka[:, None, None] * since)
    return (ka / (volume * (ka - ke)))[:, None] * (doses * curves).sum(axis=2)


def _allele_frequency(genotypes: Array, members: Array) -> Array:
    called = (genotypes >= 0) & members
    alleles = 2 * called.sum(axis=1)
    return np.where(called, genotypes, 0).sum(axis=1) / alleles, alleles


@kk.kernel("i8[v, s], bool[s]")
def fixation_index(genotypes: Array, is_first: Array) -> Array:
    """Population genetics: Hudson's Fst of each variant, between two groups. -1 is for no call."""
    p, m = _allele_frequency(genotypes, is_first)
    q, n = _allele_frequency(genotypes, ~is_first)
    apart = (p - q) ** 2 - p * (1 - p) / (m - 1) - q * (1 - q) / (n - 1)
    return apart / (p * (1 - q) + q * (1 - p))


@kk.kernel("f64[s], f64[s], f64[s], f64[t]")
def kepler_orbits(axis: Array, eccentricity: Array, phase: Array, times: Array) -> Array:
    """Astrodynamics: where each satellite is in the plane of its orbit, at each time."""
    a, e = axis[:, None], eccentricity[:, None]
    mean = phase[:, None] + np.sqrt(398600.4418 / a**3) * times
    anomaly = mean + e * np.sin(mean)
    for _ in range(3):
        anomaly = anomaly - (anomaly - e * np.sin(anomaly) - mean) / (1 - e * np.cos(anomaly))
    return a * (np.cos(anomaly) - e), a * np.sqrt(1 - e**2) * np.sin(anomaly)


@kk.kernel("f32[r, 2], f32[s, 3], f32[s], f32[2]")
def plume(receptors: Array, stacks: Array, emissions: Array, wind: Array) -> Array:
    """Air quality: the concentration on the ground, from the Gaussian plume of each stack."""
    speed = np.hypot(wind[0], wind[1])
    east, north = receptors[:, :1] - stacks[:, 0], receptors[:, 1:] - stacks[:, 1]
    along = (east * wind[0] + north * wind[1]) / speed
    across = (north * wind[0] - east * wind[1]) / speed
    x = np.maximum(along, 1)
    wide, tall = 0.08 * x / np.sqrt(1 + 1e-4 * x), 0.06 * x / np.sqrt(1 + 1.5e-3 * x)
    spread = np.exp(-0.5 * ((across / wide) ** 2 + (stacks[:, 2] / tall) ** 2))
    return np.where(along > 0, emissions * spread / (np.pi * speed * wide * tall), 0).sum(axis=1)


@kk.kernel("f64[p, 3], f64[c, 3, 4], f64[c, 3], i32[n, 2], f64[n, 2]")
def reprojection(points: Array, poses: Array, lenses: Array, pairs: Array, seen: Array) -> Array:
    """Photogrammetry: how far each point falls from where a camera saw it, in pixels."""
    pose, lens = poses[pairs[:, 0]], lenses[pairs[:, 0]]
    local = np.einsum("nij,nj->ni", pose[:, :, :3], points[pairs[:, 1]]) + pose[:, :, 3]
    flat = local[:, :2] / local[:, 2:]
    r2 = (flat**2).sum(axis=1)
    return (lens[:, 0] * (1 + lens[:, 1] * r2 + lens[:, 2] * r2**2))[:, None] * flat - seen


@kk.kernel("u8[h, w, 3], f32[3, 3], f32[3]")
def srgb_to_lab(image: Array, to_xyz: Array, white: Array) -> Array:
    """Colour science: an sRGB image in CIELAB."""
    rgb = image.astype(np.float32) / 255
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    xyz = linear @ to_xyz.T / white
    f = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
    x, y, z = f[..., 0], f[..., 1], f[..., 2]
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], axis=-1)


@kk.kernel("f32[h, w], f32[h, v], f32[g, w], f32[h, w], f32")
def yee_step(ez: Array, hx: Array, hy: Array, permittivity: Array, courant: Array) -> Array:
    """Electromagnetics: one step of Maxwell's equations on a staggered grid, in a metal box."""
    hx = hx - courant * np.diff(ez, axis=1)
    hy = hy + courant * np.diff(ez, axis=0)
    curl = np.diff(hy, axis=0)[:, 1:-1] - np.diff(hx, axis=1)[1:-1]
    return ez + courant * np.pad(curl, 1) / permittivity, hx, hy
