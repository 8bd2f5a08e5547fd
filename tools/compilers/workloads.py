"""Run kernel families on the default device, naming each on the standard output first.

    python -m tools.compilers.workloads FAMILIES DTYPES    # both joined by commas; empty for all

The driver computes nothing, so the values that a workload reads back are zeros.
"""

import sys
from unittest import mock

import cltensor as ct
from cltensor._tools.families import FAMILIES, without_host

SIZE = 1 << 22  # enough for the kernels that large work gets


def main(families: str, dtypes: str) -> None:
    device = without_host(ct.default_device())
    for family in FAMILIES:
        if families and family.name not in families.split(","):
            continue
        for dtype in family.dtypes(device):
            if dtypes and dtype.name not in dtypes.split(","):
                continue
            print("workload", dtype.name, family.name, flush=True)
            try:
                with device:
                    family.run(*(ct.empty(x.shape, x.dtype) for x in family.operands(dtype, SIZE)))
                    ct.synchronize()
            except ct.DeviceError as error:
                print("error", str(error).splitlines()[0], flush=True)


if __name__ == "__main__":
    # No factorisation may stop at what it reads as the mark of a singular matrix.
    with mock.patch("cltensor.linalg._operation._NO_FAILURE", mock.ANY):
        main(*sys.argv[1:])
