"""NONMEM's result files: `.ext`, `.phi`, `.cov`, `.cor` and tables."""
