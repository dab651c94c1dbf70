"""Files and DataFrames to flat arrays."""
