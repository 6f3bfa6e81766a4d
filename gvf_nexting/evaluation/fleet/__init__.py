"""Many recordings, each scored by itself on one of Dask's workers."""
