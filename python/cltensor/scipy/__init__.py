"""SciPy's submodules, names and signatures, on tensors."""
