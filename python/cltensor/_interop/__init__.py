"""Working with others: NumPy's dispatch, the Array API, DLPack, OpenCL, Dask, files and forks."""
