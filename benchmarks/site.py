"""A two-camera data set with its features in memory, for studies that train many times."""

from pathlib import Path

from models.bundle import Bundle
from models.fusion import DEFAULT_FUSION
from offline.corpus import Corpus
from offline.datasets import Split, load_dataset
from offline.evaluation.metrics import score
from offline.evaluation.searches import search_split
from offline.foundation import Foundation
from offline.progress import progress_bars


def load_site(path: Path, foundation: Foundation) -> Corpus:
    dataset = load_dataset(path)
    corpus = Corpus(dataset, dataset.training, progress_bars())
    corpus.keep(dataset.training, foundation.describer)
    return corpus


def rank1(corpus: Corpus, bundle: Bundle, split: Split) -> float:
    """The default fusion's rank-1, in percent."""
    key = "+".join(bundle.methods), DEFAULT_FUSION
    return score([found.outcomes[key] for found in search_split(corpus, bundle, split)]).cmc[0]
