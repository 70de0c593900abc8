"""Numbers that are fixed for every library."""

from __future__ import annotations

from enum import IntEnum, IntFlag

from kernelkiln import limits

VERSION = 2
"""Of the structs. The loader refuses a library with a higher one."""
WORD = 8
MAX_RANK = limits.RANK.most
CPU_LEVEL_COUNT = 3
WEIGHTS_SYMBOL = "kk_weights"
ATTACH_SYMBOL = "kernelkiln_attach"
"""The export of a deferred variant's shared object."""
DEVICES = ("cpu", "cuda", "hip")
MAX_LANES = 64
"""The most lanes that a CPU vector has."""
CACHE_LINE = 64
STREAMING_ALIGNMENT = 16
"""All that malloc promises, and so all that a store around the caches may need."""
WIDE_PIECE_ROWS = 4
"""Wide columns are reduced this many rows at a time. More streams would defeat the prefetcher."""
LONGEST_PIECE, LONGEST_CACHING_ROW, LONGEST_PIECE_ACROSS = 1 << 15, 1 << 18, 256
"""No tile of a reduction has longer rows, which lets the generated code count in narrow lanes."""
LONGEST_RING = 8
"""The most steps of a row that a recurrence transposes at a time. No piece is shorter."""
MOST_ORDERED_CHUNKS = 256
"""Of a loop whose chunks leave partial results, which lie on the caller's stack."""
MATMUL_ROWS = 6
"""The rows of a matrix product that the CPU keeps in registers."""
MATMUL_LOW_ROWS = 4
"""The same where fewer are left. Fewer still would only wait for each other's sums."""
MATMUL_ROW_PANELS = 4
"""How many panels a lone row takes at a time."""
PANEL_COLUMNS = 64
"""Of packed weights, at every ISA level."""
PANEL_QUARTER = 16
"""The last panel's columns are computed up to a multiple of this."""
FEWEST_SKIPPING_QUERIES = 256
"""With fewer, finding the keys that attention may skip costs about what it saves."""
MESSAGE_WORDS = 32
"""The most run-time numbers in the message of an exception."""


NUMBERS = {
    "MAX_RANK": MAX_RANK,
    "MAX_LANES": MAX_LANES,
    "CACHE_LINE": CACHE_LINE,
    "STREAMING_ALIGNMENT": STREAMING_ALIGNMENT,
    "CPU_LEVEL_COUNT": CPU_LEVEL_COUNT,
    "WIDE_PIECE_ROWS": WIDE_PIECE_ROWS,
    "LONGEST_PIECE": LONGEST_PIECE,
    "LONGEST_CACHING_ROW": LONGEST_CACHING_ROW,
    "LONGEST_PIECE_ACROSS": LONGEST_PIECE_ACROSS,
    "LONGEST_RING": LONGEST_RING,
    "MOST_ORDERED_CHUNKS": MOST_ORDERED_CHUNKS,
    "MATMUL_ROWS": MATMUL_ROWS,
    "MATMUL_LOW_ROWS": MATMUL_LOW_ROWS,
    "MATMUL_ROW_PANELS": MATMUL_ROW_PANELS,
    "PANEL_COLUMNS": PANEL_COLUMNS,
    "FEWEST_SKIPPING_QUERIES": FEWEST_SKIPPING_QUERIES,
    "MESSAGE_WORDS": MESSAGE_WORDS,
}
"""Those that the runtime is compiled with too."""


class Status(IntEnum):
    OK = 0
    WRONG_TYPE = 1
    WRONG_SHAPE = 2
    BAD_INDEX = 3
    NO_MEMORY = 4
    DEVICE_ERROR = 5
    BAD_ARGUMENT = 6
    NOT_COMPILED = 7
    INTERRUPTED = 8
    BAD_VALUE = 9
    OVERFLOW = 10
    ZERO_DIVISION = 11
    RAISED = 12


VERDICTS = (
    Status.BAD_INDEX, Status.BAD_VALUE, Status.OVERFLOW, Status.ZERO_DIVISION, Status.WRONG_SHAPE,
    Status.RAISED, Status.INTERRUPTED,
)  # fmt: skip
"""What a check on a GPU may find. The place in this list is added to the address of its error."""
OFFER = -1
"""As a launch's number of blocks: the runtime may launch this kernel later, to deliver results."""
DELIVERY_THREADS = 256


class Passing(IntEnum):
    SCALAR = 0
    RANKED = 1
    UNRANKED = 2


class Sizing(IntEnum):
    """What the shapes of a variant's results depend on."""

    SHAPES = 0
    VALUES = 1
    """Those of scalar arguments too."""
    DATA = 2
    """Only running the program can tell."""


class Access(IntEnum):
    READ = 0
    POSITION = 1
    WRITE = 2


class Group(IntEnum):
    PARALLEL = 0
    REDUCED = 1


class Span(IntFlag):
    """The groups of axes along which a value varies."""

    PARALLEL = 1
    REDUCED = 2


ENUMS = {
    "": Status, "PASS_": Passing, "SIZED_BY_": Sizing, "ACCESS_": Access, "GROUP_": Group,
    "SPAN_": Span,
}  # fmt: skip
