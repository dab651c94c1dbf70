"""Bundled examples, one folder each."""
