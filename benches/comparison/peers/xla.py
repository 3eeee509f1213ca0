"""XLA on the CPU, through `jax.jit`."""

from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..settings import Settings
from . import arrays, portable
from .case import Case, Form, Job, Started


def from_numpy(x: Any) -> Any:
    return jax.device_put(x.view(jnp.bfloat16) if x.dtype == arrays.BF16 else x)


def to_numpy(x: Any) -> Any:
    return np.asarray(x).view(arrays.BF16) if x.dtype == jnp.bfloat16 else np.asarray(x)


def take(x: Any, indices: Any, axis: int) -> Any:
    return x.at[portable.on_axis(axis, indices)].get(mode="promise_in_bounds")


XP = SimpleNamespace(
    asarray=from_numpy,
    astype=jnp.astype,
    broadcast_to=jnp.broadcast_to,
    concat=jnp.concatenate,
    flip=jnp.flip,
    permute_dims=jnp.permute_dims,
    reshape=jnp.reshape,
    take=take,
)


def start(settings: Settings) -> Started:
    config: Any = jax.config
    config.update("jax_platforms", "cpu")
    config.update("jax_enable_x64", True)
    # Each call is waited for, so handing it to another thread would only add to its time.
    config.update("jax_cpu_enable_async_dispatch", False)
    jax.jit(jnp.negative)(0).block_until_ready()
    return Started(f"(JAX {jax.__version__})")


def forms(case: Case) -> dict[str, Form]:
    workload, args = case.workload, case.workload.args
    forms = portable.forms(XP, workload) | portable.pattern("einops", workload)
    if workload.op == "pad" and (modes := portable.pad_modes(args)):

        def pad(x: Any) -> Any:
            for mode, widths in modes.items():
                value = {"constant_values": args.get("value", 0)} if mode == "constant" else {}
                x = jnp.pad(x, widths, mode, **value)
            return x

        forms["pad"] = pad
    return forms


def job(form: Form, case: Case) -> Job:
    def from_memory(*inputs: Any) -> Any:
        return form(*(jnp.moveaxis(x, -1, 1) if case.workload.permuted else x for x in inputs))

    compiled, inputs = jax.jit(from_memory), list(map(from_numpy, case.inputs))
    return Job(lambda: compiled(*inputs).block_until_ready(), lambda y: [to_numpy(y)])
