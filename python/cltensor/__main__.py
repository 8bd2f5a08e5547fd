"""`python -m cltensor`: list the devices and what each can do, and check that each works."""

import argparse
import sys
import textwrap
from collections.abc import Iterator

import numpy as np

import cltensor as ct

from . import _core
from ._array.printing import describe
from ._tools.families import without_host
from ._tools.report import report

_MATMUL_SIZE = 2048


def _matmul_routes(device: ct.Device) -> str:
    """Which route a large square product of each real dtype takes."""
    routes: dict[str, list[str]] = {}
    # A route proves itself before it is named, and CLBlast's complex kernels take long to compile.
    for dtype in (dtype for dtype in device.dtypes if dtype.kind != "c"):
        square = ct.zeros((_MATMUL_SIZE, _MATMUL_SIZE), dtype, device=device)
        route = ct.explain(square @ square).partition("by route ")[2].partition(":")[0]
        routes.setdefault(route, []).append(dtype.name)
    return "\n".join(f"{route}: {', '.join(names)}" for route, names in routes.items())


def _check(device: ct.Device) -> None:
    """Raise unless an elementwise chain, a reduction and a product agree with NumPy's."""
    host = np.linspace(-1, 1, 48 * 32, dtype=np.float32).reshape(48, 32)
    x = ct.asarray(host, device=without_host(device))
    for ours, numpys in [
        (ct.tanh(x) * 2 + 1, np.tanh(host) * 2 + 1),
        ((x * x).sum(axis=0), (host * host).sum(axis=0)),
        (x @ x.T, host @ host.T),
    ]:
        if not np.allclose(ours.numpy(), numpys, rtol=1e-4, atol=1e-4):
            raise ct.DeviceError("a result differs from NumPy's")


def _common_work(x: ct.Tensor) -> Iterator[ct.Tensor]:
    """The kernels that many programs share. Most others are generated for one expression."""
    flat, row = x.reshape(-1), x[0].copy()
    yield from (x @ x, x @ x.T, x.T @ x, x @ row, row @ x)
    yield from (flat.cumsum(), x.cumsum(0), ct.sort(flat), ct.argsort(flat), flat[flat > 0.5])
    yield from (x + x.T, x.T.copy(), x * 2, x * x, x.sum(), x.sum(0), x.sum(1), x.max(), x.min())
    yield from (ct.zeros_like(x), ct.random.default_rng(0).standard_normal(x.shape, x.dtype))


def _warm(device: ct.Device) -> None:
    with without_host(device):
        for dtype in (dtype for dtype in (ct.float32, ct.float64) if dtype in device.dtypes):
            print(f"Compiling for {dtype} on {device.name}", flush=True)
            x = ct.random.default_rng(0).random((_MATMUL_SIZE, _MATMUL_SIZE), dtype)
            ct.realize(x)
            for result in _common_work(x):
                ct.realize(result)
            ct.synchronize()


def _show(key: str, value: object) -> None:
    lines = [part for line in str(value).splitlines() for part in textwrap.wrap(line, 84)]
    print(f"    {key:<12}" + f"\n{'':16}".join(lines), flush=True)


def _list(device: ct.Device) -> bool:
    for key, value in describe(device).items():
        _show(key, value)
    try:
        _show("matmul", _matmul_routes(device))
        _check(device)
    except (ct.DeviceError, MemoryError) as error:
        _show("self-check", f"FAILED: {error}")
        return False
    _show("self-check", "passed")
    return True


def main() -> int:
    """Returns 0 if there is a device and every check passes."""
    parser = argparse.ArgumentParser(prog="python -m cltensor", description=__doc__)
    warm = "instead, compile the common kernels for the default device, into the cache"
    check = "instead, check and time every kernel family on the default device, for a bug report"
    choices = parser.add_mutually_exclusive_group()
    choices.add_argument("--warm", action="store_true", help=warm)
    choices.add_argument("--report", action="store_true", help=check)
    options = parser.parse_args()
    print(f"cltensor {ct.__version__}, NumPy {np.__version__}, Python {sys.version.split()[0]}")
    print("CLBlast:", "found" if _core.has_clblast() else "not found (Debian: libclblast1)")
    try:
        devices, default = ct.devices(), ct.default_device()
    except (ct.DeviceError, ValueError) as error:
        print(f"\n{error}", file=sys.stderr)
        return 1
    if options.report:
        return 0 if report(default) else 1
    if options.warm:
        _warm(default)
        return 0
    passed = True
    for index, device in enumerate(devices):
        print(f"\n[{index}] {device.name}{' (default)' * (device is default)}")
        passed &= _list(device)
    if advice := _core.advice():
        print(f"\n{advice}")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
