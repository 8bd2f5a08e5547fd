"""Build cltensor's kernels with other vendors' compilers, without their hardware."""
