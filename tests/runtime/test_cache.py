import os
import subprocess
import sys

from popmodel.runtime import cache

SCRIPT = """
import numpy as np
from popmodel.compiler.graph import Graph
from popmodel.compiler.machine import Machine
from popmodel.compiler.schedule import Program
from popmodel.runtime.cache import announce
import ctypes

with announce(print):
    machine = Machine(Program([Graph().node("eta", data=0) * 3], [], 0))
eta, result = np.array([14.0]), np.zeros(1)
stage = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 9)(machine.address)
stage(3, 0, 1, 0, 0, 0, 0, eta.ctypes.data, result.ctypes.data)
print(result[0])
"""


def run(folder):
    environment = {**os.environ, "POPMODEL_CACHE": str(folder)}
    command = [sys.executable, "-c", SCRIPT]
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, check=True
    ).stdout


def test_a_new_process_finds_machine_code_unless_it_is_damaged(tmp_path):
    assert run(tmp_path) == "Compiling the model.\n42.0\n"
    assert run(tmp_path) == "42.0\n"
    (entry,) = tmp_path.iterdir()
    content = bytearray(entry.read_bytes())
    content[len(content) // 2] ^= 1
    entry.write_bytes(content)
    assert run(tmp_path) == "Compiling the model.\n42.0\n"


def test_a_cache_that_cannot_be_written_is_only_empty(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("POPMODEL_CACHE", str(tmp_path / "file" / "cache"))
    cache.store("key", b"code")
    assert cache.load("key") is None


def test_an_entry_is_not_taken_for_another_key(tmp_path, monkeypatch):
    monkeypatch.setenv("POPMODEL_CACHE", str(tmp_path))
    cache.store("one processor", b"code")
    (first,) = tmp_path.iterdir()
    cache.store("another", b"other code")
    (second,) = set(tmp_path.iterdir()) - {first}
    second.write_bytes(first.read_bytes())
    assert (cache.load("one processor"), cache.load("another")) == (b"code", None)
