"""Two dates on one grid, checked, masked and read block by block."""
