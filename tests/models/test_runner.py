"""Vectors are made in the background. test_helpers.py has the same promises for helpers."""

import subprocess
import sys

import pytest

pytest.importorskip("numpy")

PROGRAM = """
import os, threading, time
from contextmode import Knowledge

parent, entered = os.getpid(), threading.Event()

def embed(texts):
    if os.getpid() == parent and "Returns" in texts[0]:
        entered.set()
        time.sleep(0.5)
        print("batch ended", flush=True)
    return [[1.0, len(text)] for text in texts]

knowledge = Knowledge.from_texts({"a": "Returns take 30 days."}, embedder=embed)
entered.wait()
"""


def output_of(program):
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60).stdout


def test_the_exit_lets_a_batch_of_vectors_end():
    assert output_of(PROGRAM) == "batch ended\n"


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_a_forked_child_makes_the_vectors_that_its_parent_had_begun():
    forking = "if os.fork() == 0: print('child', knowledge.wait(20), flush=True); os._exit(0)\nos.wait()"
    assert "child True" in output_of(PROGRAM + forking)
