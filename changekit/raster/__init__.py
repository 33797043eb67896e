"""Open, align, read labels and write: the only code that knows GDAL."""
