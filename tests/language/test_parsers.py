"""Parsers are kept on disk, and nothing depends on that."""

import sys

from popmodel.language.parsers import parser


def test_a_kept_parser_is_the_same_and_a_damaged_one_is_built_again(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.setattr("popmodel.language.parsers.cache_from_source", lambda _: tmp_path / "x")
    built = parser.__wrapped__("filters").parse("(A=1)")
    (path,) = tmp_path.iterdir()
    kept = parser.__wrapped__("filters").parse("(A=1)")
    assert kept == built and kept.meta.end_pos == 5
    path.write_bytes(path.read_bytes()[:100])
    assert parser.__wrapped__("filters").parse("(A=1)") == built
    assert path.stat().st_size > 100
