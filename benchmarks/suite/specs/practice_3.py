"""The third set of kernels to tune on."""

from typing import Any

import numpy as np

import kernelkiln as kk

Array = Any


@kk.kernel("f64[n, 3], f64[n, 3], f64[n, 3], f64[n, 3], f64")
def boris_push(x: Array, v: Array, electric: Array, magnetic: Array, dt: Array) -> Array:
    """Plasma physics: one step of particles of unit charge and mass, through their fields."""
    before = v + 0.5 * dt * electric
    t = 0.5 * dt * magnetic
    s = 2 * t / (1 + np.sum(t**2, axis=1, keepdims=True))
    after = before + np.cross(before + np.cross(before, t), s)
    v = after + 0.5 * dt * electric
    return x + dt * v, v


@kk.kernel("f64[m, k]")
def bray_curtis(abundance: Array) -> Array:
    """Ecology: how unlike each two sites are in their species."""
    totals = abundance.sum(axis=1)
    apart = np.abs(abundance[:, None, :] - abundance[None, :, :]).sum(axis=2)
    return apart / (totals[:, None] + totals[None, :])


@kk.kernel("f32[h, w]")
def flow_direction(elevation: Array) -> Array:
    """Hydrology: the D8 code of each cell's steepest way down, or 0 in a pit."""
    h, w = elevation.shape
    padded = np.pad(elevation, 1, mode="edge")
    around = (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)
    drops = np.stack(
        [
            (elevation - padded[1 + dy : 1 + dy + h, 1 + dx : 1 + dx + w]) / (dy**2 + dx**2) ** 0.5
            for dy, dx in around
        ]
    )
    return np.where(drops.max(axis=0) > 0, 1 << drops.argmax(axis=0), 0).astype(np.uint8)


@kk.kernel("i8[h, w], f32[h, w], f32")
def ising_sweep(spins: Array, uniform: Array, beta: Array) -> Array:
    """Statistical physics: a Metropolis sweep of a periodic lattice, one colour at a time."""
    h, w = spins.shape
    colours = (np.arange(h)[:, None] + np.arange(w)) % 2
    for colour in range(2):
        around = np.roll(spins, 1, 0) + np.roll(spins, -1, 0)
        around = around + np.roll(spins, 1, 1) + np.roll(spins, -1, 1)
        cost = (2 * spins * around).astype(np.float32)
        spins = np.where((colours == colour) & (uniform < np.exp(-beta * cost)), -spins, spins)
    return spins


@kk.kernel("i8[p, q], f64[p], f64[q], f64[q], f64[q]")
def item_response(answers: Array, ability: Array, slope: Array, level: Array, luck: Array) -> Array:
    """Psychometrics: each person's log-likelihood in the 3PL model. -1 is for no answer."""
    right = luck + (1 - luck) / (1 + np.exp(-slope * (ability[:, None] - level)))
    likelihood = np.where(answers == 1, right, 1 - right)
    return np.where(answers >= 0, np.log(likelihood), 0).sum(axis=1)


@kk.kernel("c128[b], i32[n], i32[n], f64[n], f64[n], f64[n]")
def line_flows(voltage: Array, start: Array, end: Array, r: Array, x: Array, b: Array) -> Array:
    """Power systems: the active and reactive power into each line, and its loss."""
    series = 1 / (r + 1j * x)
    near, far = voltage[start], voltage[end]
    sent = near * np.conj((near - far) * series + 0.5j * b * near)
    returned = far * np.conj((far - near) * series + 0.5j * b * far)
    return sent.real, sent.imag, (sent + returned).real


@kk.kernel("f32[z, h, w], f32[z]")
def mixed_layer_depth(temperature: Array, depths: Array) -> Array:
    """Oceanography: the first depth that is a quarter of a degree off the surface, or the last."""
    beyond = np.abs(temperature - temperature[0]) > 0.25
    return np.where(beyond.any(axis=0), depths[beyond.argmax(axis=0)], depths[-1])


@kk.kernel("f64[m, a], f64[m, a], f64[m, a], f64[a, a], f64[m], i64")
def seir(s: Array, e: Array, i: Array, contacts: Array, beta: Array, days: Array) -> Array:
    """Epidemiology: days of an outbreak among age groups, for an ensemble of infection rates."""
    for _ in range(days):
        infected = s * (1 - np.exp(-beta[:, None] * (i @ contacts.T)))
        s, e, i = s - infected, e + infected - e / 5.2, i + e / 5.2 - i / 7
    return s, e, i


@kk.kernel("c64[n], c64[16], f32")
def soft_bits(received: Array, constellation: Array, noise: Array) -> Array:
    """Telecommunications: the max-log likelihood ratios of the four bits of 16-QAM symbols."""
    distances = np.abs(received[:, None] - constellation) ** 2
    ratios = []
    for bit in range(4):
        is_set = (np.arange(16) >> bit) & 1 == 1
        one = np.where(is_set, distances, np.inf).min(axis=1)
        zero = np.where(is_set, np.inf, distances).min(axis=1)
        ratios.append((one - zero) / noise)
    return np.stack(ratios, axis=1)


@kk.kernel("f64[n, 3], i32[e, 4], f64[e, 4, 3], f64, f64")
def von_mises(moved: Array, elements: Array, gradients: Array, lame: Array, shear: Array) -> Array:
    """Structural engineering: the equivalent stress in each tetrahedron of a mesh."""
    gradient = np.einsum("eai,eaj->eij", moved[elements], gradients)
    strain = 0.5 * (gradient + gradient.transpose(0, 2, 1))
    swelling = np.einsum("eii->e", strain)
    stress = 2 * shear * strain + lame * swelling[:, None, None] * np.eye(3)
    deviator = stress - np.einsum("eii->e", stress)[:, None, None] / 3 * np.eye(3)
    return np.sqrt(1.5 * (deviator**2).sum(axis=(1, 2)))
