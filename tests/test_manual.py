"""The manual's links resolve, and its first commands work as printed."""

import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager, suppress

import httpx
import pytest

from tests.app.calls import picture
from tests.app.clients.processes import RESIGHT, ROOT, Daemon, environment, eventually, free_port
from tests.harness.detector import SIZE, write_detector
from tests.harness.filmed import write_recording
from tests.harness.rtsp import Cameras

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
PEOPLE = [10, 11, 12]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert all(f"(docs/{page.name})" in prose(PAGES[0]) for page in ROOT.glob("docs/*.md"))


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    return "".join(blocks).replace("\\\n", "").splitlines()


class Clone:
    """A reader's folder, once `make` has installed Resight. It is not on their path."""

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        (programs := folder / ".venv/bin").mkdir(parents=True)
        (programs / "resight").symlink_to(RESIGHT)
        (programs / "activate").write_text(f'PATH="{programs}:$PATH"\n')
        (folder / "examples").symlink_to(ROOT / "examples")
        for camera, name in enumerate(["door.mp4", "yard.mp4"]):
            write_recording(folder / name, PEOPLE, camera, SIZE, crossing=60)
        (folder / "probe.jpg").write_bytes(picture(PEOPLE[1]))
        self.variables = {
            "PATH": os.defpath,
            "PYTHONPATH": "",  # Run what is installed, which need not be this tree.
            "no_proxy": "127.0.0.1",
            "RESIGHT_PORT": str(self.port),
            "RESIGHT_URL": self.url,
            "RESIGHT_DETECTOR": str(write_detector(folder / "detector.onnx")),
        }

    def start(self, line, ready):
        """Run a command that does not end."""
        command = ["sh", "-c", f'cd "{self.folder}" && exec {line}']
        return Daemon(command, self.folder / f"{line.split()[1]}.log", ready, **self.variables)

    @contextmanager
    def serving(self, line):
        def ready(_):
            with suppress(httpx.TransportError):
                return self.get("/readyz")

        assert line.partition("#")[0].split() == ["make", "run"]
        dry = ["make", "--dry-run", "--no-print-directory", "run", "ARGS="]
        recipe = subprocess.check_output(dry, cwd=ROOT, text=True).splitlines()
        with self.start(recipe[-1], ready):
            yield

    def run(self, lines):
        """Type these into one shell, and return what each printed."""
        script = "\nprintf '\\0'\n".join(lines).replace("http://127.0.0.1:8000", self.url)
        variables = environment(**self.variables)
        shell = subprocess.run(
            ["sh", "-ec", script], cwd=self.folder, env=variables, capture_output=True, text=True
        )
        assert shell.returncode == 0, shell.stderr
        return shell.stdout.split("\0")

    def get(self, path):
        return httpx.get(self.url + path, trust_env=False, timeout=60).raise_for_status()


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")


def test_the_readme(tmp_path):
    need("make", "curl")
    serve, enrol, search, follow, *calls = commands("README.md")
    clone = Clone(tmp_path)
    with clone.serving(serve):
        _, table, enrolled, answer = clone.run([enrol, search, *calls])
        assert re.search(r" 2@\w+ +door.mp4 at 0:00:0[234] ", table.splitlines()[1])
        first = json.loads(answer)["fused"]["matches"][0]["sighting"]
        assert first == json.loads(enrolled)["sightings"][1]

        need("mediamtx")
        before = clone.get("/v1/sightings").json()["total"]
        with Cameras(tmp_path, tmp_path / "door.mp4") as cameras:
            local = re.sub(r"rtsp://\S+", cameras.addresses[0], follow)
            with clone.start(local, lambda follower: follower.said("connected")):
                eventually(lambda: clone.get("/v1/sightings").json()["total"] > before, "a crop")


def test_the_guide(tmp_path):
    need("make", "curl")
    serve, *lines = commands("docs/guide.md")
    clone = Clone(tmp_path)
    with clone.serving(serve):
        *_, answer, label, _, _ = clone.run(lines)
        assert json.loads(answer)["fused"]["matches"][0]["sighting"]["track_id"] == 2
        assert label == ""
        assert clone.get("/v1/retention").json()["days"] == 30
    assert (tmp_path / "matches.png").stat().st_size
    report = (tmp_path / "report.html").read_text("utf-8")
    assert "visitor-1" in report
    assert "door.mp4" in report
