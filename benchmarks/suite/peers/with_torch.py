"""PyTorch's own kernels, for the cases that one or two of them cover."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from kernels.fused.rows import EPSILON
from torch.nn import functional

from benchmarks.suite.cases import Case
from benchmarks.suite.contender import Call

VERSION = torch.__version__

torch.set_grad_enabled(False)

_KERNELS: dict[str, Callable[..., Any]] = {
    "axpy": lambda a, x, y: torch.add(y, x, alpha=a),
    "bias_gelu": lambda x, bias: functional.gelu(x + bias, approximate="tanh"),
    "exp": torch.exp,
    "tanh": torch.tanh,
    "log": torch.log,
    "softmax": lambda x: x.softmax(-1),
    "layer_norm": lambda x, gamma, beta: torch.layer_norm(x, gamma.shape, gamma, beta, EPSILON),
    "rms_norm": lambda x, gamma: torch.rms_norm(x, gamma.shape, gamma, EPSILON),
    "logsumexp": lambda x: x.logsumexp(-1),
    "sum": torch.sum,
    "column_sum": lambda x: x.sum(0),
    "argmax": lambda x: x.argmax(-1),
    "middle_variance": lambda x: x.var(1, correction=0),
    "transpose_add": lambda x, y: y + x.T,
    "squared_distances": lambda a, b: torch.cdist(a, b).square_(),
    "abs_of_product": lambda a, b: (a * b).abs(),
    "dense_relu": lambda a, b, c: torch.addmm(c, a, b).relu_(),
    "cross_entropy": lambda x, labels: functional.cross_entropy(x, labels, reduction="none"),
    "huber_loss": lambda guess, truth, delta: functional.huber_loss(guess, truth, delta=delta),
    "masked_softmax": lambda x, mask, scale: torch.where(mask, x * scale, -np.inf).softmax(-1),
    "swiglu": lambda gate, up: functional.silu(gate).mul_(up),
    "max_pool": lambda x: functional.max_pool2d(x, 2),
    "batch_statistics": lambda x: torch.batch_norm_update_stats(x, None, None, 0.0),
    "cosine_similarity": lambda a, b: functional.cosine_similarity(a, b, -1),
    "z_scores": lambda x: functional.batch_norm(x, None, None, training=True, eps=1e-30),
    "cumsum": lambda x: x.cumsum(-1),
}


def prepare(case: Case, arguments: tuple[Any, ...]) -> Call | None:
    if not (kernel := _KERNELS.get(case.kernel)):
        return None
    given = [torch.from_numpy(a).clone() if isinstance(a, np.ndarray) else a for a in arguments]
    return lambda: kernel(*given)
