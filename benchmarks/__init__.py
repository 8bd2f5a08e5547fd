"""Benchmarks of cltensor beside its peers: `python -m benchmarks --help`.

Every module whose name has no leading underscore is a suite. It defines `run(bench: Bench)`, and
opens a `with bench.case(name) as row:` for each thing that it measures.
"""
