"""Verdicts with no labels, by the gallery's size and with blurred crops: verdicts DATA...

Each data set with one crop of a person in each of two cameras is scored, with a prior from the
rest.
Each gallery is one crop each of some people in the second camera, and everybody's crop from the
first is searched for. Cells are false matches / found, in percent.
"""

import sys
from dataclasses import replace
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from app.cli.evaluate import capture_times
from models.arrays import Ints
from models.bundle import STARTER, Bundle
from models.crops import encode
from models.site.verdicts import DEFAULT_RATE
from offline.corpus import Corpus
from offline.datasets import load_dataset, read_crop
from offline.evaluation.enrolment import Enrolled, Sightings, read_sightings
from offline.evaluation.site import Trial, judge_each, learn
from offline.progress import progress_bars
from offline.sites.fitting import fit_prior
from offline.sites.teachers import read_teacher

ABSENT, ABSENT_EACH, BLURRED_PEOPLE = 2000, 250, 150
SITES = 40  # From each other set, for the prior. That is a third of the usual, to save time.
BLUR = 1 / 32  # The Gaussian's deviation, as a share of the crop's height.
CASES = {
    "Both cameras hold sightings": (True, 0),
    "The probes' camera holds none": (False, 0),
    "Blurred probes, 5 blurred sightings a camera": (True, 5),
    "Blurred probes, 25 blurred sightings a camera": (True, 25),
}


def read(path: Path, bundle: Bundle) -> tuple[Sightings, Ints]:
    """Return sightings, and their rows by [blurred, camera, person]. Few have a blurred copy."""
    dataset = load_dataset(path)
    rows = np.zeros((2, 2, dataset.people.max() + 1), int)
    rows[:, dataset.cameras, dataset.people] = np.arange(len(dataset.samples))
    samples = list(dataset.samples)
    for camera, person in np.ndindex(2, BLURRED_PEOPLE):
        crop = read_crop(sample := samples[rows[0, camera, person]])
        blurred = np.asarray(cv2.GaussianBlur(crop, (0, 0), BLUR * len(crop)), np.uint8)
        rows[1, camera, person] = len(samples)
        samples.append(replace(sample, content=encode(blurred)))
    every = np.arange(len(samples))
    corpus = Corpus(replace(dataset, samples=samples), every, progress_bars())
    return read_sightings(corpus, bundle, every, same_site=False), rows


def trials(
    bundle: Bundle, sightings: Sightings, rows: Ints, size: int, both: bool, blurred: int
) -> list[Trial]:
    """The probes' camera holds as many people as the gallery, and half of them are the same."""
    done: list[Trial] = []
    for seed in count():
        if sum(not trial.present for trial in done) >= ABSENT:
            break
        rng, people = np.random.default_rng(seed), rows.shape[2]
        poor = rng.permutation(BLURRED_PEOPLE if blurred else 0)
        sharp = rng.permutation(np.arange(len(poor), people))
        chosen = np.append(poor[:blurred], sharp)[:size]
        others = np.append(poor[blurred // 2 :][:blurred], sharp[size // 2 :])[:size]
        kinds = (np.arange(size) < blurred).astype(int)
        gallery = rows[kinds, 1, chosen]
        probes = rows[1, 0, poor] if blurred else rows[0, 0, sharp[: size + ABSENT_EACH]]
        held = np.append(gallery, rows[kinds[: len(others)], 0, others][: size * both])
        every = sightings[np.append(held, probes)]
        enrolled = Enrolled.of(bundle, every.raw, size, len(probes), len(held))
        same = every.people[enrolled.probes, None] == every.people[:size]
        scorer = learn(bundle, every.raw[np.arange(len(held))])
        done += judge_each(scorer, enrolled, same, np.ones_like(same))
    return done


def cell(done: list[Trial]) -> str:
    present, right, chance, _ = (np.array(each) for each in zip(*done, strict=True))
    match = chance <= DEFAULT_RATE
    shares = match[~present], (match & right)[present]
    return " / ".join(f"{100 * each.mean():.1f}" for each in shares)


def main(paths: list[str]) -> None:
    starter = Bundle.load(STARTER)
    with progress_bars() as bars:
        sets = [load_dataset(Path(one)) for one in paths]
        teachers = [read_teacher(one, starter, bars, capture_times(one)) for one in sets]
    for path, dataset in zip(map(Path, paths), sets, strict=True):
        if len(dataset.samples) != 2 * (dataset.people.max() + 1):
            continue
        others = [one for one in teachers if one.source.dataset != dataset.name]
        with progress_bars() as bars:
            bundle = (
                replace(starter, prior=fit_prior(starter, others, bars, SITES))
                if others
                else starter
            )
        sightings, rows = read(path, bundle)
        sizes = 35, 100, rows.shape[2] // 2
        print(path.name, *(f"{size} people" for size in sizes), sep=" | ")
        for case, (both, blurred) in CASES.items():
            cells = [cell(trials(bundle, sightings, rows, size, both, blurred)) for size in sizes]
            print(case, *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
