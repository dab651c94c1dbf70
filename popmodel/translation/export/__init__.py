"""Writes a model as plain NM-TRAN."""
