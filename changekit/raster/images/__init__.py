"""One date, from any source, as float32 with NaN where it is missing."""
