"""How a scene is cut into blocks, and how they become a dask graph."""
