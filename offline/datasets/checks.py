"""Faults that would spoil a training run or a test, found before it starts."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from models.arrays import Ints
from models.crops import fingerprint
from offline.datasets.dataset import Dataset, Sample, read_crop
from offline.datasets.splits import Split
from offline.errors import DatasetError

MIN_PEOPLE = 4
_LISTED = 10


def check_readable(samples: Sequence[Sample]) -> list[int]:
    """Decode every file and return each crop's fingerprint.

    A copy of a crop has the same one, whatever its name, metadata or lossless format.
    """
    from models.parallel import parallel_map  # Loads Numba, which listing files must not wait for.

    results = parallel_map(_digest, samples)
    if faults := [str(result) for result in results if isinstance(result, DatasetError)]:
        rest = [f"and {len(faults) - _LISTED:,} more"] if len(faults) > _LISTED else []
        heading = f"{len(faults):,} of {len(samples):,} files cannot be read:"
        raise DatasetError("\n  ".join([heading, *faults[:_LISTED], *rest]))
    return [result for result in results if isinstance(result, int)]


def check_trainable(dataset: Dataset, rows: Ints) -> None:
    """Raise unless enough people among these rows have a pair of crops to learn a metric from.

    A pair is two crops of a person from different cameras, or any two if there is one camera.
    """
    if not len(rows):
        raise DatasetError(f"{dataset.name} has no images to train on")
    views = rows if dataset.single_camera else dataset.cameras[rows]
    seen = Counter(person for person, _ in set(zip(dataset.people[rows], views, strict=True)))
    paired = sum(count > 1 for count in seen.values())
    if paired >= MIN_PEOPLE:
        return
    if len(seen) == 1:
        cause = "only one person to train on"
    elif not paired:
        cause = f"no pairs among its {len(seen):,} training people"
    else:
        who = "one person" if paired == 1 else f"{paired} people"
        cause = f"pairs for only {who} of the {len(seen):,} to train on"
    pair = "two crops each" if dataset.single_camera else "crops from two different cameras"
    raise DatasetError(
        f"{dataset.name} has {cause}; training needs at least {MIN_PEOPLE} people with {pair}"
    )


def check_copies(dataset: Dataset, split: Split, prints: Ints) -> None:
    """Raise if a probe could score by finding its own copy. `prints` identify each row's pixels."""
    alike = defaultdict(list)
    for row in split.gallery:
        alike[prints[row], dataset.people[row]].append(row)
    copies = {
        probe: row
        for probe in split.probes
        for row in alike[prints[probe], dataset.people[probe]]
        if split.same_camera_matches or dataset.cameras[row] != dataset.cameras[probe]
    }
    if copies:
        first, copy = (dataset.samples[row].path for row in next(iter(copies.items())))
        raise DatasetError(
            f"{len(copies):,} of {len(split.probes):,} probes have a copy in the gallery, so the "
            f"figures would flatter; remove the copies, such as {copy}, which repeats {first}"
        )


def _digest(sample: Sample) -> int | DatasetError:
    try:
        return fingerprint(read_crop(sample))
    except DatasetError as error:
        return DatasetError(str(error))  # Without the traceback, which holds the file's bytes.
