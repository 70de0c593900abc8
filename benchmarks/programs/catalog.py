"""Every program, by its name."""

from benchmarks.programs.fields import (
    biology,
    equations,
    finance,
    geometry,
    graphs,
    images,
    linear_algebra,
    molecules,
    sampling,
    sequences,
    signals,
)
from benchmarks.programs.program import Program

_FIELDS = (
    equations,
    linear_algebra,
    graphs,
    sequences,
    biology,
    signals,
    images,
    sampling,
    finance,
    geometry,
    molecules,
)

PROGRAMS: dict[str, Program] = {each.name: each for field in _FIELDS for each in field.PROGRAMS}
