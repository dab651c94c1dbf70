"""Cached numba drivers that know no model."""
