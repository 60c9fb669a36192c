"""Enrolling many uploads: in batches, several at once, and past the ones that are refused."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from http import HTTPStatus

from app.clients.client import Client
from app.clients.errors import RefusedError
from app.clients.uploads import Item, Skipped, Upload, Warned
from app.schemas import Sighting

Outcome = Sighting | Skipped | Warned

BATCH_IMAGES = 32
ERASED = "it was enrolled before and then erased, and stays erased"
_WAITING_BYTES = 16 * 2**20
_KEY_FAULTS: dict[int, str] = {
    HTTPStatus.CONFLICT: "another image was enrolled under its key",
    HTTPStatus.GONE: ERASED,
}


def enrol_all(client: Client, items: Iterable[Item], jobs: int) -> Iterator[Outcome]:
    """Yield each item's outcome and any warnings, reading only a few batches ahead."""
    pool = ThreadPoolExecutor(jobs)
    sent: deque[Future[list[Outcome]]] = deque()
    try:
        for batch in _batches(items):
            if not isinstance(batch, list):
                yield batch
                continue
            sent.append(pool.submit(send, client, batch))
            while sent and (sent[0].done() or len(sent) > jobs):
                yield from sent.popleft().result()
        for future in sent:
            yield from future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _batches(items: Iterable[Item]) -> Iterator[list[Upload] | Skipped | Warned]:
    """Group uploads by camera, since a request is for one."""
    waiting: defaultdict[str, list[Upload]] = defaultdict(list)
    size = 0
    for item in items:
        if not isinstance(item, Upload):
            yield item
            continue
        waiting[item.camera].append(item)
        size += len(item.image)
        if len(waiting[item.camera]) == BATCH_IMAGES or size > _WAITING_BYTES:
            batch = waiting.pop(item.camera)
            size -= sum(len(upload.image) for upload in batch)
            yield batch
    yield from waiting.values()


def send(client: Client, batch: list[Upload]) -> list[Outcome]:
    """The server takes all of a batch or none, so narrow a refusal down to its uploads."""
    if not batch:
        return []
    try:
        enrolled = client.enrol(batch)
        return [*map(_confirm, batch, enrolled.sightings), *map(Warned, enrolled.warnings)]
    except RefusedError as refusal:
        if named := [upload for upload in batch if upload.key in refusal.keys]:
            skipped = [Skipped(f"{each.origin}: {_KEY_FAULTS[refusal.status]}") for each in named]
            return [*skipped, *send(client, [each for each in batch if each not in named])]
        if len(batch) == 1:
            cause = str(refusal).removeprefix("image 1 (upload): ")
            return [Skipped(f"{batch[0].origin}: {cause}")]
    middle = len(batch) // 2
    return send(client, batch[:middle]) + send(client, batch[middle:])


def _confirm(upload: Upload, sighting: Sighting) -> Outcome:
    """A repeated key keeps its first labels. Say so if that drops one of this upload's."""
    for label in ("person", "track", "captured_at"):
        wanted, kept = getattr(upload, label), getattr(sighting, label)
        if wanted not in (None, kept):
            has = f"without that {label}" if kept is None else f"with the {label} {kept}"
            cause = f"it is already sighting {sighting.id}, {has}; see --undo"
            return Skipped(f"{upload.origin}: {cause}")
    return sighting
