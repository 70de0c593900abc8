"""More to tune on. Twenty were written at once, and a seeded shuffle set `unseen.py` aside."""

from typing import Any

import numpy as np

import kernelkiln as kk

Array = Any


@kk.kernel("i8[n, 64], i32[13, 64], i32[13, 64], i32[13]")
def board_scores(boards: Array, opening: Array, ending: Array, weights: Array) -> Array:
    """Computer chess: each position's worth, between its scores as an opening and an ending."""
    squares = np.arange(64)
    early, late = opening[boards, squares].sum(axis=1), ending[boards, squares].sum(axis=1)
    phase = np.minimum(weights[boards].sum(axis=1), 24)
    return (early * phase + late * (24 - phase)) // 24


@kk.kernel("f64[d, 7], f64[7], f64[w], f64")
def coating_reflectance(layers: Array, indices: Array, wavelengths: Array, glass: Array) -> Array:
    """Optics: how much each design of a coating reflects. Its layers go from the glass out."""
    electric, magnetic = 1, glass
    for k in range(7):
        phase = 2 * np.pi * indices[k] * layers[:, k, None] / wavelengths
        cos, sin = np.cos(phase), np.sin(phase)
        electric, magnetic = (
            cos * electric + 1j * sin / indices[k] * magnetic,
            1j * sin * indices[k] * electric + cos * magnetic,
        )
    return np.abs((electric - magnetic) / (electric + magnetic)) ** 2


@kk.kernel("f64[n], i32[n], f64[g], f64[g, k], f64[m, k]")
def cross_sections(energy: Array, material: Array, grid: Array, barns: Array, mix: Array) -> Array:
    """Nuclear engineering: the total cross section that each neutron meets in its material."""
    below = np.searchsorted(grid, energy) - 1
    share = ((energy - grid[below]) / (grid[below + 1] - grid[below]))[:, None]
    return (((1 - share) * barns[below] + share * barns[below + 1]) * mix[material]).sum(axis=1)


@kk.kernel("f64[n], f64[n], f64[n], f64[n], f64")
def drain_current(vgs: Array, vds: Array, vsb: Array, aspect: Array, threshold: Array) -> Array:
    """Circuit simulation: the current and transconductance of each MOSFET, by the square law."""
    over = vgs - threshold - 0.4 * (np.sqrt(0.7 + vsb) - 0.7**0.5)
    gain = 1.1e-4 * aspect * (1 + 0.04 * vds)
    conducting = np.where(vds < over, (over - vds / 2) * vds, over**2 / 2)
    return np.where(over > 0, gain * conducting, 0), gain * np.clip(over, 0, vds)


@kk.kernel("i16[n, t], u8[n], f64[256]")
def leakage_correlation(traces: Array, states: Array, leakage: Array) -> Array:
    """Hardware security: how closely a chip's power follows a model of a byte, at each instant."""
    model = leakage[states]
    model = model - model.mean()
    power = traces - traces.mean(axis=0)
    return model @ power / np.sqrt((model**2).sum() * (power**2).sum(axis=0))


@kk.kernel("i8[n, r], f64[n], bool[11]")
def runoff_tally(ballots: Array, values: Array, standing: Array) -> Array:
    """Elections: the votes for each ballot's first choice who still stands, then those spent."""
    counts = (ballots >= 0) & standing[ballots]
    choice = np.take_along_axis(ballots, counts.argmax(axis=1)[:, None], axis=1)[:, 0]
    return np.bincount(np.where(counts.any(axis=1), choice, 11), values, minlength=12)


@kk.kernel("f32[m, k], f32[k]")
def scatter_correction(spectra: Array, standard: Array) -> Array:
    """Spectroscopy: fit each spectrum to a standard, and take out its offset and gain."""
    centred = standard - standard.mean()
    levels = spectra.mean(axis=1, keepdims=True)
    gains = ((spectra - levels) @ centred / (centred @ centred))[:, None]
    return (spectra - (levels - gains * standard.mean())) / gains


@kk.kernel("f32[n, 3, 3], f32[s, 3], f32[s, 3], f32[3]")
def schmid_factors(grains: Array, normals: Array, directions: Array, load: Array) -> Array:
    """Metallurgy: how well a load is aimed to make each grain slip, on its easiest system."""
    pull = grains @ load
    return np.abs((pull @ normals.T) * (pull @ directions.T)).max(axis=1)


@kk.kernel("f64[h, w], f64[h, w], f64, f64")
def shallow_ice(ice: Array, bed: Array, spacing: Array, years: Array) -> Array:
    """Glaciology: the thickness of an ice sheet's inner cells, after one step of its flow."""
    surface = bed + ice
    dx, dy = np.diff(surface, axis=1) / spacing, np.diff(surface, axis=0) / spacing
    thickness = (ice[:-1, :-1] + ice[:-1, 1:] + ice[1:, :-1] + ice[1:, 1:]) / 4
    steepness = ((dx[:-1] + dx[1:]) / 2) ** 2 + ((dy[:, :-1] + dy[:, 1:]) / 2) ** 2
    diffusivity = 2.8e-5 * thickness**5 * steepness
    east = (diffusivity[:-1] + diffusivity[1:]) / 2 * dx[1:-1]
    south = (diffusivity[:, :-1] + diffusivity[:, 1:]) / 2 * dy[:, 1:-1]
    gain = (np.diff(east, axis=1) + np.diff(south, axis=0)) / spacing
    return np.maximum(ice[1:-1, 1:-1] + years * gain, 0)


@kk.kernel("i16[r, t], f64[r]")
def training_stress(watts: Array, threshold: Array) -> Array:
    """Sports science: the normalised power of each ride, over half minutes, and its load."""
    work = np.cumsum(watts, axis=1)
    rolling = (work[:, 30:] - work[:, :-30]) / 30
    power = np.mean(rolling**4, axis=1) ** 0.25
    return power, 100 * (power / threshold) ** 2 * watts.shape[1] / 3600
