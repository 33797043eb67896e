"""Stand in for the analyst who answers a layer of points."""

import warnings

import numpy as np
import pyogrio


def fill_in(path, answers):
    """Set the class field of each point."""
    meta, _, shapes, columns = pyogrio.raw.read(path)
    fields = dict(zip(meta["fields"], columns, strict=True)) | {"class": np.array(answers, object)}
    path.unlink()
    options = {"crs": meta["crs"], "geometry_type": meta["geometry_type"]}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        pyogrio.raw.write(path, shapes, list(fields.values()), list(fields), **options)
