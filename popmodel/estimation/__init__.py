"""Estimators. They see kernels and arrays, never syntax."""
