"""A matrix that is too big for one device, spread over Dask workers in chunks that stay tensors.

Two worker processes start on this machine. To use several machines, connect the same `Client` to
the address of their scheduler instead.
"""

import argparse
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import cltensor as ct
import cltensor.dask


def analyse(x: Any) -> dict[str, Any]:
    """Plain array code, for NumPy and for Dask alike."""
    centred = np.tanh(x) - np.tanh(x).mean(axis=0)
    return {
        "largest": abs(centred).max(),
        "energy": (centred * centred).sum(axis=0),
        "covariance": centred.T @ centred / len(x),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=int, default=32, help="MiB of device memory for a worker")
    limit = parser.parse_args().limit << 20

    columns = 128
    rows = 3 * limit // (4 * columns)  # more than both workers can hold together
    data = np.random.default_rng(0).standard_normal((rows, columns), np.float32)
    print(f"{data.nbytes >> 20} MiB of data; each worker's device may hold {limit >> 20} MiB")

    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        env={"CLTENSOR_MEMORY_LIMIT": str(limit)},
    )
    with cluster, Client(cluster) as client:
        for address, name in cltensor.dask.assign_devices(client).items():
            print(f"{address} works on {name}")
        x = da.from_array(data, chunks=(rows // 32, columns)).map_blocks(ct.asarray)
        (results,) = da.compute(analyse(x))
        peaks = [stats["peak_bytes"] for stats in client.run(ct.stats).values()]

    print("the workers' peaks:", ", ".join(f"{peak / 2**20:.1f} MiB" for peak in peaks))
    for name, expected in analyse(data.astype(np.float64)).items():
        np.testing.assert_allclose(results[name], expected, rtol=1e-4, atol=1e-5)
        print(
            f"{name}: a {type(results[name]).__name__} of shape {expected.shape}, as NumPy has it"
        )


if __name__ == "__main__":
    main()
