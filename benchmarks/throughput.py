"""Enrolment's rate, over HTTP and from the command line, beside the peer's bare embedding."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from benchmarks.measuring import milliseconds, show
from benchmarks.peer import Peer
from benchmarks.photographs import BOXES_PER_FRAME, Photographs
from models.crops import Crop
from models.parallel import batches
from tests.harness import calls
from tests.harness.server import Server, resight

BATCH = 32
CLIENTS = 2


def measure_enrolment(
    server: Server, photographs: Photographs, peer: Peer, count: int, target: float
) -> None:
    """Enrol `count` crops of each kind into an empty gallery."""
    theirs = max(_peer_rate(peer, photographs.crops[: min(count, 96)], n) for n in (1, BATCH))
    kinds = workloads(photographs, count)
    for number, (kind, uploads) in enumerate(kinds.items()):
        ours = rate(server, f"camera-{number}", uploads)
        show(
            f"Enrolment over HTTP, {kind}",
            ours,
            "crops/s",
            theirs,
            "the peer",
            f"at least {target}x",
        )

    folder = server.data.with_name("crops")
    folder.mkdir()
    for number, (file, _) in enumerate(kinds["crops of 30x70 to 400x900"]):
        (folder / f"{number}.jpg").write_bytes(file)
    ours = count / _command_seconds("enrol", folder, "--camera", "folder", "--url", server.url)
    show("resight enrol, crops of 30x70 to 400x900", ours, "crops/s", theirs, "the peer")
    search = _command_seconds("search", folder / "0.jpg", "--url", server.url)
    show("resight search", search, "s", _command_seconds("--help"), "resight --help")


def workloads(photographs: Photographs, count: int) -> dict[str, list[tuple[bytes, str]]]:
    """Each kind of upload, as files and their boxes."""
    return {
        "the data set's own files": [(file, "") for file in photographs.files[:count]],
        "crops of 30x70 to 400x900": [(file, "") for file in photographs.at_many_sizes(count)],
        f"1080p frames with {BOXES_PER_FRAME} boxes": photographs.in_frames(count),
    }


def _command_seconds(*arguments: object) -> float:
    start = time.perf_counter()
    resight(*arguments).check_returncode()
    return time.perf_counter() - start


def _peer_rate(peer: Peer, crops: Sequence[Crop], batch: int) -> float:
    peer.embed(crops[:batch])
    times = milliseconds(lambda rows: peer.embed(crops[rows]), batches(len(crops), batch))
    return 1000 * len(crops) / float(times.sum())


def rate(server: Server, camera: str, uploads: Sequence[tuple[bytes, str]]) -> float:
    """Crops a second. It returns once the jobs have caught up."""

    def send(rows: slice) -> None:
        files, boxes = zip(*uploads[rows], strict=True)
        calls.enrol(server.client, camera, files, box=list(boxes))

    start = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(send, batches(len(uploads), BATCH)))
    seconds = time.perf_counter() - start
    calls.settle(server.client)
    return len(uploads) / seconds
