"""A `Model` to one intermediate form, and that form to numba functions."""
