"""A seeded sample of the table's rows, built for this processor.

`KERNELKILN_ROWS` takes a regular expression for the names of the rows to build instead.
"""

import os
import re

import pytest

import kernelkiln as kk
import support
from function_table.comparing import agrees_with_numpy, kernel_of
from function_table.rows import table

SAMPLE = 60


def _signature_that_traces(row):
    for element in row.random().permutation(row.types.split()).tolist():
        try:
            support.traced(row.signature_for(element), kernel_of(row))
        except kk.CompileError:
            continue
        return row.signature_for(element)
    return None


def _chosen():
    if pattern := os.environ.get("KERNELKILN_ROWS"):
        return [row for row in table() if re.search(pattern, row.name)]
    return sorted(table(), key=lambda row: row.random("built").random())[:SAMPLE]


SIGNATURES = {row: signature for row in _chosen() if (signature := _signature_that_traces(row))}
globals().update({row.name: kk.kernel(own)(kernel_of(row)) for row, own in SIGNATURES.items()})


@pytest.fixture(scope="module")
def built():
    return kk.load(support.build(__file__, (support.LEVELS[-1],), "function_table"))


@pytest.mark.slow
@pytest.mark.parametrize("row", SIGNATURES, ids=lambda row: row.name)
def test_built_code_gives_what_numpy_gives(built, row):
    agrees_with_numpy(row, SIGNATURES[row], getattr(built, row.name))
