"""cltensor and its peers behind one interface, so that all run the same code the same way."""

import os
from collections.abc import Callable, Sequence
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

import cltensor as ct

OURS = "cltensor"

Function = Callable[..., Any]


class Library:
    """How to drive an array library. The defaults are NumPy's.

    `xp` is the namespace that plain array code receives as its first argument.
    """

    name = "NumPy"
    package = "numpy"
    xp: Any = np
    host_only = True

    def __init__(self, gpu: bool) -> None:
        self.gpu = gpu

    def usable(self) -> bool:
        """Whether it reaches the kind of device that cltensor is on, or never leaves the host."""
        return True

    def upload(self, array: NDArray[Any]) -> Any:
        """A host array as one of the library's."""
        return self.xp.asarray(array)

    def download(self, array: Any) -> NDArray[Any]:
        """One of the library's arrays as a host array."""
        return np.asarray(array)

    def eager(self, function: Function) -> Function:
        """`function(xp, ...)` as a call that starts all its work, and need not wait for it."""
        return partial(function, self.xp)

    def compile(self, function: Function) -> Function:
        """As `eager`, through the compiler that is this peer's point, if it has one."""
        return self.eager(function)

    def rehearse(self, stages: Sequence[Function], arrays: Any) -> None:
        """Have everything compiled that is needed to feed `arrays` through `stages` in turn."""
        for stage in stages:
            arrays = stage(*arrays) if isinstance(arrays, tuple) else stage(arrays)
        self.wait(arrays)

    def warm(self, call: Callable[[], Any]) -> Any:
        """The result of `call`, computed as it will be when it is timed."""
        return call()

    def wait(self, result: Any) -> None:
        """Block until `result`, the latest work, is done."""

    def release(self) -> None:
        """Give cached device memory back, for the next library."""


class Cltensor(Library):
    """cltensor on its default device."""

    name = OURS
    package = "cltensor"
    xp = ct
    host_only = False

    def download(self, array: ct.Tensor) -> NDArray[Any]:
        return array.numpy()

    def eager(self, function: Function) -> Function:
        realize = ct.realize

        def call(*arrays: Any) -> Any:
            result = function(ct, *arrays)
            if type(result) is tuple:
                realize(*result)
            else:
                realize(result)
            return result

        return call

    def warm(self, call: Callable[[], Any]) -> Any:
        """The host stands in at first, and waiting lets the compiles that it asked for end."""
        for _ in range(3):
            self.wait(call())
        return call()

    def wait(self, result: Any) -> None:
        ct.synchronize()

    def release(self) -> None:
        ct.empty_cache()


class Numexpr(Library):
    """numexpr for elementwise runs, and NumPy for the rest."""

    name = "numexpr"
    package = "numexpr"

    def compile(self, function: Function) -> Function:
        return partial(import_module("._formula", __package__).evaluate, function)


class CuPy(Library):
    """CuPy on the current CUDA device."""

    name = "CuPy"
    package = "cupy"
    host_only = False

    def __init__(self, gpu: bool) -> None:
        super().__init__(gpu)
        self.xp = import_module("cupy")

    def usable(self) -> bool:
        return self.gpu and self.xp.cuda.is_available()

    def download(self, array: Any) -> NDArray[Any]:
        return np.asarray(array.get())

    def wait(self, result: Any) -> None:
        self.xp.cuda.runtime.deviceSynchronize()

    def release(self) -> None:
        self.xp.get_default_memory_pool().free_all_blocks()


class PyTorch(Library):
    """Eager PyTorch, with NumPy's names for two functions."""

    name = "PyTorch"
    package = "torch"
    host_only = False

    def __init__(self, gpu: bool) -> None:
        super().__init__(gpu)
        # Workloads compile side by side, so each needs no pool of compiler processes.
        os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
        self.torch = torch = import_module("torch")
        self.device = "cuda" if gpu else "cpu"
        renamed = {"max": torch.amax, "ascontiguousarray": lambda x: x.contiguous()}
        self.xp = SimpleNamespace(**vars(torch) | renamed)

    def usable(self) -> bool:
        return not self.gpu or self.torch.cuda.is_available()

    def upload(self, array: NDArray[Any]) -> Any:
        return self.torch.from_numpy(array).to(self.device, copy=True)

    def download(self, array: Any) -> NDArray[Any]:
        return np.asarray(array.detach().cpu().numpy())

    def wait(self, result: Any) -> None:
        if self.gpu:
            self.torch.cuda.synchronize()

    def release(self) -> None:
        if self.gpu:
            self.torch.cuda.empty_cache()


class TorchCompile(PyTorch):
    """torch.compile in its default mode, specialised to each shape."""

    name = "torch.compile"

    def compile(self, function: Function) -> Function:
        import_module("torch._dynamo").config.recompile_limit = 256
        # With `fullgraph`, falling back to eager PyTorch is an error instead of a slow time.
        return partial(self.torch.compile(function, fullgraph=True, dynamic=False), self.xp)


class Jax(Library):
    """jax.jit."""

    name = "jax.jit"
    package = "jax"
    host_only = False

    def __init__(self, gpu: bool) -> None:
        super().__init__(gpu)
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        if not gpu:
            os.environ["JAX_PLATFORMS"] = "cpu"
        self.jax = import_module("jax")
        self.jax.config.update("jax_enable_x64", True)
        jnp = import_module("jax.numpy")
        # What a jitted function returns is always in row-major order.
        self.xp = SimpleNamespace(**vars(jnp) | {"ascontiguousarray": jnp.asarray})

    def usable(self) -> bool:
        return not self.gpu or self.jax.default_backend() != "cpu"

    def eager(self, function: Function) -> Function:
        jitted: Function = self.jax.jit(partial(function, self.xp))
        return jitted

    def rehearse(self, stages: Sequence[Any], arrays: Any) -> None:
        # JAX never gives memory back, so nothing may run while other processes share the device.
        for stage in stages:
            arguments = arrays if isinstance(arrays, tuple) else (arrays,)
            stage.lower(*arguments).compile()
            arrays = self.jax.eval_shape(stage, *arguments)

    def wait(self, result: Any) -> None:
        self.jax.block_until_ready(result)


PEERS = {kind.name: kind for kind in (Library, Numexpr, CuPy, PyTorch, TorchCompile, Jax)}


@cache
def load(name: str, gpu: bool) -> Library | None:
    """The library of this name, unless it is not installed or cannot use the device."""
    kind = Cltensor if name == OURS else PEERS[name]
    if not find_spec(kind.package):
        return None
    try:
        library = kind(gpu)
        return library if library.usable() else None
    except Exception as error:
        print(f"{name} is left out: {error!r}", flush=True)
        return None
