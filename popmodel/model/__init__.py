"""Plain immutable values that describe a model."""
