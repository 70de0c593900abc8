"""Exports a transformer block from JAX, for any batch size and sequence length.

python examples/transformer/export.py > examples/transformer/block.mlir
"""

import jax
import jax.numpy as jnp

WIDTH, HEADS, HIDDEN = 256, 4, 1024
WEIGHT_SHAPES = [(WIDTH, 3 * WIDTH), (WIDTH, WIDTH), (WIDTH, HIDDEN), (HIDDEN, WIDTH)]


def normalized(x):
    return (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)


def block(x, w_qkv, w_out, w_up, w_down):
    """Causal self-attention, then a feed-forward layer. Each normalizes its input first."""
    batch, length, _ = x.shape
    q, k, v = (
        part.reshape(batch, length, HEADS, WIDTH // HEADS)
        for part in jnp.split(normalized(x) @ w_qkv, 3, axis=-1)
    )
    scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) * (WIDTH // HEADS) ** -0.5
    is_visible = jnp.arange(length)[:, None] >= jnp.arange(length)
    attention = jax.nn.softmax(jnp.where(is_visible, scores, -jnp.inf))
    x = x + jnp.einsum("bhqk,bkhd->bqhd", attention, v).reshape(x.shape) @ w_out
    return x + jax.nn.gelu(normalized(x) @ w_up) @ w_down


if __name__ == "__main__":
    # Else the text would hold the paths of this machine.
    jax.config.update("jax_traceback_in_locations_limit", 0)
    shapes = [jax.export.symbolic_shape(f"batch, length, {WIDTH}"), *WEIGHT_SHAPES]
    arguments = [jax.ShapeDtypeStruct(shape, jnp.float32) for shape in shapes]
    print(jax.export.export(jax.jit(block))(*arguments).mlir_module(), end="")
