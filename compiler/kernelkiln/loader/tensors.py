"""PyTorch's rules for code that reads and writes its tensors' memory directly."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .view import View


def check_not_recorded(torch: Any) -> None:
    """A recording would hold the allocation of a result, but not the call that fills it."""
    core = torch._C
    if (
        core._len_torch_dispatch_stack()
        or core._get_tracing_state()
        or (
            core._is_torch_function_mode_enabled()
            and core._dispatch_tls_is_dispatch_key_included(core.DispatchKey.PreDispatch)
        )
    ):
        raise RuntimeError(
            "PyTorch is tracing, or is in a dispatch mode, and cannot see what a kernel does; "
            "call it outside, or from a function that torch.library.custom_op has registered"
        )


def view_of(torch: Any, tensor: Any, dtype: np.dtype[Any]) -> View:
    """Without DLPack, whose capsule costs as much as a call, and tells nothing of the storage."""
    _check_autograd(torch, tensor)
    if tensor.layout is not torch.strided or tensor.is_nested:
        raise BufferError("a tensor is sparse or nested; pass a dense one")
    if tensor.is_neg():
        raise BufferError("a tensor has its negative bit set; pass tensor.resolve_neg()")
    if dtype.kind == "c" and tensor.is_conj():
        raise BufferError("a tensor has its conjugate bit set; pass tensor.resolve_conj()")
    try:
        storage = tensor.untyped_storage()
        start = storage.data_ptr()
    except RuntimeError:
        raise BufferError(
            "a tensor has no memory of its own, as under torch.vmap or torch.func; call the kernel "
            "outside, or from a function that torch.library.custom_op has registered"
        ) from None
    shape, size = tuple(tensor.shape), dtype.itemsize
    offset = tensor.storage_offset() * size
    strides, end = [], offset + size
    for extent, step in zip(shape, tensor.stride(), strict=True):
        strides.append(step * size)
        end += (extent - 1) * step * size
    if end > storage.nbytes() and all(shape):
        raise BufferError(
            f"a tensor needs {end} bytes, but its storage has been resized to {storage.nbytes()}"
        )
    return View(start + offset, shape, tuple(strides), dtype, tensor.is_cpu, True, tensor)


def _check_autograd(torch: Any, tensor: Any) -> None:
    if tensor.requires_grad and torch.is_grad_enabled():
        raise BufferError(
            "a tensor requires a gradient, which a kernel does not give; pass tensor.detach(), or "
            "call it under torch.no_grad()"
        )
    forward = torch.autograd.forward_ad
    if forward._current_level >= 0 and forward.unpack_dual(tensor).tangent is not None:
        raise BufferError(
            "a tensor has a forward-mode tangent, which a kernel would drop; pass tensor.detach()"
        )


def check_writable(torch: Any, name: str, tensor: Any) -> None:
    """As PyTorch's own operations check their `out`."""
    if tensor.is_inference() and not torch.is_inference_mode_enabled():
        raise RuntimeError(
            f"{name} is an inference tensor, which only torch.inference_mode() may write; "
            "pass a clone"
        )


def check_not_expanded(name: str, tensor: Any) -> None:
    steps = tensor.stride()
    axes = zip(tensor.shape, steps, strict=True)
    if 0 in steps and tensor.numel() and any(extent > 1 and not step for extent, step in axes):
        raise RuntimeError(f"{name} is expanded, so its elements share memory; pass a clone")


def uncompiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """`torch.compile` takes over each frame below a call that it cannot trace, NumPy's part too."""
    return _disabled(function) if "torch._dynamo" in sys.modules else function


@functools.cache
def _disabled(function: Callable[..., Any]) -> Callable[..., Any]:
    disabled: Callable[..., Any] = sys.modules["torch"].compiler.disable(function)
    return disabled
