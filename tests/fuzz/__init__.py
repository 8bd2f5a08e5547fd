"""A differential fuzzer: random programs, run by NumPy and by cltensor under several settings.

`author` writes a program one step at a time, `judge` runs and shrinks it, `campaign` does that
for many, and `words` holds the few functions that a program calls beside the array API. The
author's moves for products, layers, transforms and scatters are in `primitives`.
"""
