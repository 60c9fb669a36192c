"""Computing in a process of its own."""

import math
import multiprocessing
import os
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from app.errors import BusyError
from app.jobs.process import report, run_apart
from models.crops import decode
from models.errors import ResightError
from tests.app.calls import eventually
from tests.harness.server import ROOT


def test_it_gives_its_result_its_progress_or_its_cause():
    shares = []
    assert run_apart(math.hypot, [3, 4], shares.append) == 5
    assert run_apart(report, [0.25], shares.append) is None
    assert [*filter(None, shares)] == [0.25]
    with pytest.raises(ResightError, match="image"):
        run_apart(decode, [b"text"], shares.append)
    with pytest.raises(ResightError, match="ended with status 3"):
        run_apart(os._exit, [3], shares.append)


def test_it_gives_way():
    assert run_apart(os.nice, [0], print) == min(os.nice(0) + 15, 19)


def test_it_needs_no_call_that_windows_lacks(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import os; del os.nice")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert run_apart(math.hypot, [3, 4], print) == 5


def test_it_can_be_stopped():
    def stop(_):
        running.extend(multiprocessing.active_children())
        raise BusyError("enough")

    running = []
    with pytest.raises(BusyError):
        run_apart(time.sleep, [600], stop)
    assert [child.is_alive() for child in running] == [False]


def test_it_ends_with_a_killed_program_whose_main_module_it_has_not_run(tmp_path):
    def gone(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    (script := tmp_path / "unguarded.py").write_text(
        "from app.jobs.process import run_apart\n"
        "print('main', flush=True)\n"
        "run_apart(exec, ['import time; print(1, flush=True); time.sleep(600)'], id)\n"
    )
    variables = os.environ | {"PYTHONPATH": str(ROOT), "TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, env=variables) as run:
        lines = [run.stdout.readline(), run.stdout.readline()]
        children = psutil.Process(run.pid).children()
        run.kill()
    assert lines == [b"main\n", b"1\n"]
    assert children
    eventually(lambda: all(map(gone, children)))
    assert [*tmp_path.iterdir()] == [script]
