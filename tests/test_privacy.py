"""What the commands ask of the kernel, which shows what native libraries do too."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from offline.datasets.drawn import write_people
from tests.app.calls import picture
from tests.app.clients.processes import ROOT, eventually, free_port

CALLS = "connect,sendto,sendmsg,sendmmsg,openat,mkdirat,renameat2,?open,?creat,?mkdir,?rename"
WRITES = re.compile(r"O_WRONLY|O_RDWR|O_CREAT|^\d+ +(creat|mkdir|rename)")
PATH = re.compile(r'(?:<([^>]*)>, )?"([^"]*)"')
# ONNX names a temporary file by uuid1, for which the system keeps a counter.
CACHES = re.compile(r"/__pycache__(/|$)|^/dev/(null|shm/)|^/var/lib/libuuid/")


@pytest.fixture
def watched(tmp_path):
    """Run Python with an empty home, then check where it connected and what it wrote."""
    if not (strace := shutil.which("strace")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("strace is not installed")
    own, log = tmp_path / "own", tmp_path / "calls"
    own.mkdir()
    # Nothing is inherited: this process has telemetry off, and so do some libraries under CI.
    variables = {"HOME": tmp_path / "home", "TMPDIR": own, "MPLCONFIGDIR": own, "PYTHONPATH": ROOT}
    variables["HOME"].mkdir()
    tracer = [strace, "-fy", "--seccomp-bpf", "-o", log, f"--trace={CALLS}"]
    tracer.append("--inject=connect:error=ENETUNREACH")  # Even a failing test sends nothing.

    @contextmanager
    def watch(*arguments):
        command = list(map(str, [*tracer, sys.executable, *arguments]))
        with subprocess.Popen(command, cwd=own, env=variables, start_new_session=True) as process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGTERM)
        calls = log.read_text().splitlines()
        assert not [call for call in calls if "sa_family=AF_INET" in call], "it connected"
        written = {
            Path(own, *path) for call in filter(WRITES.search, calls) for path in PATH.findall(call)
        }
        strays = [p for p in written if not (p.is_relative_to(own) or CACHES.search(str(p)))]
        assert not strays, "it wrote elsewhere"

    return watch


def test_the_watch_notices_a_connection_and_a_stray_file(watched):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for code, complaint in {
            f"import socket; socket.socket().connect_ex({listener.getsockname()})": "connected",
            "import os, sqlite3; sqlite3.connect(os.environ['HOME'] + '/id')": "wrote elsewhere",
        }.items():
            with pytest.raises(AssertionError, match=complaint), watched("-c", code) as process:
                process.wait()


@pytest.mark.parametrize("package", ["app", "models", "offline"])
def test_any_package_turns_telemetry_off_before_a_library_loads(package):
    code = (
        f"import os, sys, {package}; assert 'numpy' not in sys.modules; "
        "assert os.environ['ORT_DISABLE_TELEMETRY'] == '1'; "
        "from huggingface_hub import constants; assert constants.HF_HUB_DISABLE_TELEMETRY"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT, env={}).returncode == 0


def test_serving_keeps_to_itself(watched):
    port, files = free_port(), {"images": picture(1)}

    def ready():
        assert server.poll() is None
        with suppress(httpx.TransportError):
            return http.get("/readyz").is_success

    with (
        watched("-m", "app.cli", "serve", "--port", port) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as http,
    ):
        eventually(ready, "the server", seconds=300)
        http.post("/v1/cameras/door/sightings", files=files).raise_for_status()
        http.post("/v1/search", files=files).raise_for_status()


@pytest.mark.parametrize(
    "command",
    [
        "train ../site --out bundle",
        "evaluate ../site --splits 1 --report report",
        "train-network ../site --steps 1 --no-pretrained --device cpu --out network",
    ],
)
def test_training_and_evaluating_keep_to_themselves(watched, tmp_path, command):
    write_people(tmp_path / "site", range(10), ["door", "yard"])
    with watched("-m", "app.cli", *command.split()) as process:
        assert process.wait() == 0
