"""All that crosses between releases: what deferred code needs of its *parent* library.

If the parent's runtime is not the compiler's, the code runs on a *companion*: a copy of the
compiler's own. So every other struct and function may change at will. These may not:

- the functions below, with their mangled names;
- `kk_buffer`, `kk_index_error` and its verdicts, the statuses, and the first fields of `kk_call`
  and `kk_context`, which `runtime/entry/companion.c` lists;
- the form of an exception, which `loader/errors.py` describes;
- what a parent's loader uses: `ATTACH_SYMBOL`, and `build.first_call.shared_object`.
"""

from __future__ import annotations

PARENT_FUNCTIONS = {
    "recv_input": "ral_recv_input___host___i64___ptr",
    "output": "ral_output___{device}___i64_ptr_ptr_i64___ptr",
    "send_output": "ral_send_output___{device}___i64_ptr___void",
    "refuse": "ral_assert___host___i64_ptr___void",
    "is_running": "ral_is_running___host___i64___i64",
    "read_scalar": "ral_read_scalar___cpu___ptr___i64",
    "verdict_word": "ral_index_error_word___{gpu}______ptr",
}
LATER_FUNCTIONS = {"raise": "ral_raise___host___i64_ptr_i64_ptr___void"}
"""A parent of release 0.1 lacks these, and its deferred code has no need of them."""

COMPANION_SYMBOL = "kernelkiln_companion"
"""The export of a companion that gives the first two fields of a `kk_companion`."""
COMPANION_MARK = bytes.fromhex("9d3b6f0ac1e84257b7a4d05c38f2e619")
"""Holds the place of a `kk_companion *` in a deferred object, which is cached without it."""


def parent_symbols(device: str) -> list[str]:
    """In the order of `PARENT_FUNCTIONS`. The CPU never uses the one that only GPUs have."""
    gpu = "cuda" if device == "cpu" else device
    return [symbol.format(device=device, gpu=gpu) for symbol in PARENT_FUNCTIONS.values()]
