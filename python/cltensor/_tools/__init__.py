"""What NumPy has no counterpart of: users' own kernels and gradients, and the profiler."""
