"""Each test runs in a new interpreter, since pytest's has threads and so would never fork."""

import subprocess
import sys

import pytest

PRELUDE = """
import functools, os, signal, sys, threading, time
from collective_services.tools.local import forks
"""


def run(script):
    command = [sys.executable, "-c", PRELUDE + script]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.split()


@pytest.mark.parametrize("has_thread", [False, True])
def test_a_child_reports_its_status_and_heeds_a_signal_that_comes_at_once(has_thread):
    script = f"""
signal.signal(signal.SIGTERM, lambda *_: None)
if {has_thread}:
    threading.Thread(target=threading.Event().wait, daemon=True).start()
failing = forks.Fork(functools.partial(sys.exit, 3))
sleeping = forks.Fork(functools.partial(time.sleep, 600))
sleeping.terminate()
failing.wait(), sleeping.wait()
print(forks.can_fork(), failing.poll(), sleeping.poll())
"""
    assert run(script) == [str(sys.platform == "linux" and not has_thread), "3", "-15"]


@pytest.mark.skipif(sys.platform != "linux", reason="only there are services forked")
def test_kernels_are_compiled_in_children_only_when_one_is_missing(tmp_path):
    (tmp_path / "sample.py").write_text(
        "from collective_ai.runtime.kernels import kernel\n@kernel\ndef one():\n    return 1\n"
    )
    script = f"""
sys.path.append({str(tmp_path)!r})
import sample
from collective_ai.runtime.kernels import before_compiling
from collective_services.tools.local import compiling

parent, say = os.getpid(), lambda word: os.write(1, f"{{word}} ".encode())
def warm_up(name, settings):
    with before_compiling(lambda: say("parent" if os.getpid() == parent else "child")):
        sample.one()
compiling._warm_up = warm_up
compiling.load_kernels(None, threading.Event())
say(len(sample.one.signatures))
compiling.Fork = None
compiling.load_kernels(None, threading.Event())
"""
    assert run(script) == ["child", "1"]
