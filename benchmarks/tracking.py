"""Score the built-in tracker against labelled recordings: tracking --help."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from statistics import mode
from typing import Annotated, NamedTuple

import motmetrics
import numpy as np
import typer
from scipy.optimize import linear_sum_assignment

from app.clients.video.appearance import starter_network
from app.clients.video.recording import open_frames
from app.clients.video.selection import Step
from app.clients.video.tracking import track_recording
from models.arrays import Floats
from models.detector import Detector

TUNED = "pets-view1", "tud-stadtmitte", "campus4-c0"
HELD_OUT = "mot16-09", "pets-view6", "campus4-c1"

_LEAST_IOU = 0.5
_BETWEEN_LABELS, _BETWEEN_PASSES = 6, 50  # Frames, in the labels that cover only some.


class Label(NamedTuple):
    """One pass of a person. MOTChallenge's labels give each pass a person of its own."""

    person: int
    first_frame: int


Labels = dict[int, dict[Label, Floats]]
"""Each frame's boxes."""


class Figures(NamedTuple):
    """How right the tracks are, in the frames that the tracker looked at.

    Attributes:
        mixed: Tracks with over a tenth of their labelled boxes on other people than their main one.
        purity: The share of boxes that are on their track's main person, of those on anybody.
        missed: Passes with no box in any track whose main person is theirs.
        false: Tracks with no box on anybody.
    """

    passes: int
    tracks: int
    mixed: int
    purity: float
    missed: int
    false: int
    switches: int
    idf1: float
    recall: float

    def row(self, name: str) -> str:
        cells = (f"{each:.1%}" if isinstance(each, float) else str(each) for each in self)
        return f"| {name} | {' | '.join(cells)} |"


def main(
    video_folder: Path,
    detector: Path,
    only: Annotated[list[str] | None, typer.Option(help="A recording's name.")] = None,
    network: Annotated[bool, typer.Option(help="As with the starter, not the open bundle.")] = True,
) -> None:
    """Track the recordings in VIDEO_FOLDER. The tracker was tuned on the first three."""
    print(f"| | {' | '.join(Figures._fields)} |\n" + "|---" * (len(Figures._fields) + 1) + "|")
    for name in only or (*TUNED, *HELD_OUT):
        figures = measure(video_folder / f"{name}.mp4", Detector(detector), network)
        print(figures.row(name), flush=True)


def measure(video: Path, detector: Detector, network: bool = True) -> Figures:
    embed = starter_network() if network else None
    with closing(open_frames(video, None)) as frames:
        return score(track_recording(detector, frames, embed=embed), read_labels(video))


def read_labels(video: Path) -> Labels:
    """Read MOTChallenge's labels beside a video, or else fill in the frames between our own."""
    labels: Labels = defaultdict(dict)
    if (file := video.with_suffix(".txt")).exists():
        for frame, person, x, y, width, height, counts, *_ in np.loadtxt(file, delimiter=","):
            if counts:
                box = np.array([x, y, x + width, y + height]) - 1
                labels[int(frame)][Label(int(person), 0)] = box
        return labels
    file = Path(__file__).with_name("labels") / f"{video.stem}.csv"
    rows = np.loadtxt(file, int, delimiter=",", skiprows=1)
    for person in np.unique(rows[:, 1]).tolist():
        own = rows[rows[:, 1] == person]
        for part in np.split(own, np.flatnonzero(np.diff(own[:, 0]) > _BETWEEN_PASSES) + 1):
            for one, following in pairwise([*part, part[-1]]):
                gap = following[0] - one[0]
                for step in range(gap if 0 < gap <= _BETWEEN_LABELS else 1):
                    box = one[2:] + (following[2:] - one[2:]) * step / max(gap, 1)
                    labels[one[0] + step][Label(person, part[0, 0])] = box
    return labels


def score(steps: Iterable[Step], labels: Labels) -> Figures:
    """For purity, each frame's boxes are matched to its labels with no regard to other frames."""
    passes = list(dict.fromkeys(label for boxes in labels.values() for label in boxes))
    events = motmetrics.MOTAccumulator(auto_id=True)
    shown: dict[str, list[Label]] = {}
    for frame, views, *_ in steps:
        truth = labels.get(frame.number, {})
        inside = np.reshape([*truth.values()], (-1, 4)).clip(0, frame.pixels().shape[1::-1] * 2)
        overlaps = overlaps_of(inside, np.array([view.box for view in views], float).reshape(-1, 4))
        overlaps[overlaps < _LEAST_IOU] = 0
        costs = np.where(overlaps, 1 - overlaps, np.nan)
        events.update([*map(passes.index, truth)], [int(view.track) for view in views], costs)
        shown |= {view.track: [] for view in views if view.track not in shown}
        for row, column in zip(*linear_sum_assignment(overlaps, maximize=True), strict=True):
            if overlaps[row, column]:
                shown[views[column].track].append([*truth][row])
    real = [each for each in shown.values() if each]
    mains = [mode(label.person for label in each) for each in real]
    own = [[x for x in each if x.person == main] for each, main in zip(real, mains, strict=True)]
    right, sizes = (np.array([*map(len, each)]) for each in (own, real))
    library = motmetrics.metrics.create().compute(
        events, metrics=["num_switches", "idf1", "recall"]
    )
    switches, idf1, recall = library.iloc[0]
    return Figures(
        passes=len(passes),
        tracks=len(shown),
        mixed=int((right < 0.9 * sizes).sum()),
        purity=right.sum() / sizes.sum(),
        missed=len({*passes}.difference(*own)),
        false=len(shown) - len(real),
        switches=int(switches),
        idf1=idf1,
        recall=recall,
    )


def overlaps_of(a: Floats, b: Floats) -> Floats:
    """The (n, m) IoU of (n, 4) and (m, 4) boxes."""
    a, b = (np.hstack([each[:, :2], each[:, 2:] - each[:, :2]]) for each in (a, b))
    return np.asarray(motmetrics.distances.boxiou(a[:, None], b[None]))


if __name__ == "__main__":
    typer.run(main)
