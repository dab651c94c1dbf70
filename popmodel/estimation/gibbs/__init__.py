"""Bayesian estimation by Gibbs sampling. `docs/gibbs.md` gives the mathematics."""
