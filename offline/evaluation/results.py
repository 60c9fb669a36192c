"""What an evaluation measured, as the table, the report and the JSON file all show it."""

from collections.abc import Mapping, Sequence
from itertools import permutations
from statistics import fmean, stdev
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, Field, computed_field

from models.arrays import Ints
from offline.datasets import Sample
from offline.evaluation.enrolment import Adapting
from offline.evaluation.following import Following
from offline.evaluation.metrics import Scores, paired_test
from offline.evaluation.published import SOURCE, published
from offline.evaluation.site import OpenSet

COLUMNS = ("Rank-1", "Rank-5", "Rank-10", "mAP", "mINP")
SIGNIFICANCE = 0.05
_ADAPTING = {
    "on": "Every camera's crops, without their labels, are used to adapt to it.",
    "empty-camera": "The probes come from a camera that has no sightings to adapt to.",
    "off": "Camera adaptation is off.",
}

Kind = Literal["method", "fusion", "combination", "timed"]


class Search(NamedTuple):
    """One probe's nearest gallery crops, whether each is a true match, and the first one's rank."""

    probe: Sample
    matches: list[tuple[Sample, bool]]
    first: int


class Figure(BaseModel):
    """A percentage's mean over the splits, and its sample standard deviation (0 for one split)."""

    mean: float
    std: float

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        return cls(mean=fmean(values), std=stdev(values) if len(values) > 1 else 0)


class Row(BaseModel):
    """A method, or a fusion of `methods`, over all splits. `paper` is keyed like the ranks."""

    kind: Kind
    name: str
    methods: list[str]
    rank1: Figure
    rank5: Figure
    rank10: Figure
    map: Figure
    minp: Figure
    paper: dict[str, float] | None

    @property
    def paper_cell(self) -> str:
        return " / ".join(f"{value:.1f}" for value in (self.paper or {}).values())


class Difference(BaseModel):
    """The points of rank-1 by which one ranker leads another, and the p-value of that."""

    ranker: str
    other: str
    points: float
    p: float

    @property
    def real(self) -> bool:
        return self.p < SIGNIFICANCE

    @property
    def p_cell(self) -> str:
        return f"{self.p:.3f}" if self.p >= 0.001 else "<0.001"


def compare(hits: Mapping[str, Ints], searches: int) -> list[Difference]:
    """Test every two rankers, given how many of each person's searches they got right.

    A person's searches succeed and fail together, within a split and across the splits that share
    them. So it is people who are counted as independent, and more splits add no false certainty.
    """
    return [
        Difference(
            ranker=ranker,
            other=other,
            points=100 * (hits[ranker] - hits[other]).sum() / searches,
            p=paired_test(hits[ranker] - hits[other]),
        )
        for ranker, other in permutations(hits, 2)
    ]


class Evaluation(BaseModel):
    """Every list of scores has one entry for each split.

    Attributes:
        trained_on: A phrase that completes "trained on ...".
        fusions: All the methods together, by rule.
        combinations: Subsets of the methods, keyed like "lomo+ffn" and then by rule.
        differences: Between every two of the methods and fusions.
        outside: The methods from other programs, with their mean percentage of the default fusion.
        open_set: The default fusion's verdicts, if the gallery is large enough for any.
        timed: The default fusion with what the data set's times teach, by heading.
        following: Visits and watches among the first split's people, if there are times.
        best, worst: Searches by the default fusion, for the report's strips.
    """

    dataset: str
    trained_on: str
    seed: int
    adapting: Adapting = "on"
    default_fusion: str
    methods: dict[str, list[Scores]]
    fusions: dict[str, list[Scores]]
    combinations: dict[str, dict[str, list[Scores]]] = {}
    differences: list[Difference] = []
    outside: dict[str, float] = {}
    open_set: OpenSet | None = None
    timed: dict[str, list[Scores]] = {}
    following: Following | None = None
    best: list[Search] = Field(default=[], exclude=True)
    worst: list[Search] = Field(default=[], exclude=True)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def summary(self) -> list[Row]:
        """Each method, each fusion of them all, then each combination."""
        rows = [self._row("method", name, [name], each) for name, each in self.methods.items()]
        for rule, each in self.fusions.items():
            rows.append(self._row("fusion", rule, list(self.methods), each))
        for names, rules in self.combinations.items():
            for rule, each in rules.items():
                rows.append(self._row("combination", rule, names.split("+"), each))
        return rows

    @property
    def against_best(self) -> list[Difference]:
        """Each fusion against the method with the highest rank-1."""
        best = max(self.methods, key=lambda name: sum(one.cmc[0] for one in self.methods[name]))
        return [one for one in self.differences if one.other == best and one.ranker in self.fusions]

    @property
    def timed_rows(self) -> list[Row]:
        return [
            self._row("timed", name, [*self.methods], each) for name, each in self.timed.items()
        ]

    @property
    def splits(self) -> list[Scores]:
        """One method's scores, for the counts of probes, which all methods share."""
        return next(iter(self.methods.values()))

    @property
    def setting(self) -> str:
        """A sentence on how the figures came about."""
        count = len(self.splits)
        splits = "One split" if count == 1 else f"Mean of {count} splits"
        return f"{splits} (seed {self.seed}), in percent. Trained on {self.trained_on}."

    @property
    def notes(self) -> list[str]:
        """Sentences that belong under any table of these figures."""
        probes = sum(split.probes for split in self.splits)
        unmatched = sum(split.unmatched for split in self.splits)
        several = len(self.splits) > 1
        notes = [
            f"Probes with no true match: {unmatched:,} of {probes:,}"
            + (" over all splits" if several else "")
            + (". The figures leave them out." if unmatched else ".")
        ]
        notes.append(_ADAPTING[self.adapting])
        for name, share in self.outside.items():
            notes.append(
                f"Weighed without labels, {name} makes up {share:.0f}% of the default fusion."
            )
        if self.timed:
            notes.append(
                "The last rows are the default fusion with what times teach. Those outside a walk "
                "leave out the true matches that are a usual walk from the probe."
            )
        if several:
            notes.append("± is the standard deviation between splits.")
        if any(row.paper for row in self.summary):
            notes.append(
                f"Paper: {SOURCE}, trained on {self.dataset}; it fuses three methods at most."
            )
        return notes

    def cells(self, row: Row) -> list[str]:
        """Format a row's figures, in the order of `COLUMNS`."""
        spread = f" ± {row.rank1.std:.1f}" if len(self.splits) > 1 else ""
        others = (row.rank5, row.rank10, row.map, row.minp)
        return [f"{row.rank1.mean:.1f}{spread}", *(f"{figure.mean:.1f}" for figure in others)]

    def _row(self, kind: Kind, name: str, methods: list[str], splits: list[Scores]) -> Row:
        paper = published(self.dataset, name, methods if kind != "method" else ())
        if kind == "fusion":
            paper = paper or published(self.dataset, name)
        return Row(
            kind=kind,
            name=name,
            methods=methods,
            rank1=Figure.of([split.cmc[0] for split in splits]),
            rank5=Figure.of([split.cmc[4] for split in splits]),
            rank10=Figure.of([split.cmc[9] for split in splits]),
            map=Figure.of([split.map for split in splits]),
            minp=Figure.of([split.minp for split in splits]),
            paper=paper,
        )
