"""Population models and mixed hidden Markov models from NONMEM-style model files."""

__version__ = "0.1.0"
