import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

from models.bundle import Bundle
from offline.datasets.drawn import draw_person, write_people
from tests.app.test_cli import resight


def test_a_network_of_ones_own_gives_a_bundle_with_nothing_of_the_starter(tmp_path):

    site, network, out = tmp_path / "site", tmp_path / "network", tmp_path / "bundle"
    write_people(site, range(8), ["door", "yard"])
    command = ["train-network", site, "--out", network, "--no-pretrained", "--steps"]
    for _ in range(2):  # The second run finds a finished checkpoint.
        run = resight(*command, 2)
        assert run.returncode == 0, run.stderr
    assert "different steps" in resight(*command, 3).stderr
    run = resight("train", site, "--out", out, "--network", network)
    assert run.returncode == 0, run.stderr
    assert {source.dataset for source in Bundle.load(out).manifest.sources} == {"site"}


def test_an_interrupted_run_ends_where_an_unbroken_one_does(tmp_path):
    # In a process of its own, because torch and FAISS each bring their own OpenMP.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        unbroken, resumed = pool.submit(losses_with_and_without_a_break, tmp_path).result()
    assert list(resumed) == [2, 3]
    assert resumed[3] == pytest.approx(unbroken[3], rel=1e-4)


def losses_with_and_without_a_break(folder):
    from offline.network import train

    train.CHECKPOINT_SECONDS = 0
    people = np.arange(6) // 2
    crops = [draw_person(row // 2, row % 2) for row in range(6)]

    def run(name, on_step):
        recipe = train.Recipe("drawn", steps=3, seed=0, pretrained=False)
        train.train_network(crops, people, recipe, folder / name, on_step=on_step)

    def interrupt(step, loss):
        raise KeyboardInterrupt

    unbroken, resumed = {}, {}
    run("unbroken.pt", unbroken.__setitem__)
    with pytest.raises(KeyboardInterrupt):
        run("broken.pt", interrupt)
    run("broken.pt", resumed.__setitem__)
    return unbroken, resumed
