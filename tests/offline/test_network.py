import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from scipy.stats import zscore

from models.arrays import unit
from models.bundle import Bundle
from offline.datasets.drawn import draw_person, write_people
from tests.app.test_cli import resight


def test_a_network_of_ones_own_gives_a_bundle_with_nothing_of_the_starter(tmp_path):
    site, network, out = tmp_path / "site", tmp_path / "network", tmp_path / "bundle"
    write_people(site, range(8), ["door", "yard"])
    command = ["train-network", site, "--out", network, "--no-pretrained", "--steps"]
    run = resight(*command, 2)
    assert run.returncode == 0, run.stderr
    assert "different steps" in resight(*command, 3).stderr
    run = resight("train", site, "--out", out, "--network", network)
    assert run.returncode == 0, run.stderr
    bundle = Bundle.load(out)
    assert {source.dataset for source in bundle.manifest.sources} == {"site"}
    assert list(bundle.methods) == ["lomo", "cvpdl", "ffn", "rskiss", "vit"]
    assert bundle.describer.framer
    assert bundle.prior.fitted_on == ["drawn people"]


@pytest.fixture(scope="module")
def apart():
    """Calls a function in another process, because torch and FAISS each bring their own OpenMP."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield lambda *call: pool.submit(*call).result()


def test_mixed_maps_keep_their_pattern_and_take_a_style_between_two_crops(apart):
    maps = np.random.default_rng(0).normal(size=(64, 3, 8, 4)).astype(np.float32)
    maps += np.arange(64, dtype=np.float32)[:, None, None, None]
    mixed = apart(mix, maps)

    assert zscore(mixed, (2, 3)) == pytest.approx(zscore(maps, (2, 3)), abs=1e-3)
    before, after = maps.mean((2, 3)), mixed.mean((2, 3))
    assert (before.min(0) - 1e-3 <= after).all()
    assert (after <= before.max(0) + 1e-3).all()
    assert 8 < (abs(after - before) > 0.1).any(1).sum() < 40


def mix(maps):
    import torch

    from offline.network.ffn import mix_styles

    torch.manual_seed(0)
    return mix_styles(torch.from_numpy(maps)).numpy()


def test_an_interrupted_run_ends_where_an_unbroken_one_does(tmp_path, apart):
    unbroken, resumed = apart(losses_with_and_without_a_break, tmp_path)
    assert list(resumed) == [2, 3]
    assert resumed[3] == pytest.approx(unbroken[3], rel=1e-4)


def losses_with_and_without_a_break(folder):
    import torch

    from offline.network import loop, train_ffn

    loop.CHECKPOINT_SECONDS, train_ffn.STAGE_STEPS = 0, 2
    crops = [draw_person(row // 2, row % 2) for row in range(6)]
    people = loop.People(crops, np.arange(6) // 2, np.arange(6) % 2)

    def run(name, on_step):
        torch.manual_seed(0)
        trainer = train_ffn.FusionTrainer(people, loop.Recipe("drawn", 3, 0, False), None)
        loop.train(trainer, folder / name, "cpu", on_step)

    def interrupt(step, loss):
        raise KeyboardInterrupt

    unbroken, resumed = {}, {}
    run("unbroken.pt", unbroken.__setitem__)
    with pytest.raises(KeyboardInterrupt):
        run("broken.pt", interrupt)
    run("broken.pt", resumed.__setitem__)
    return unbroken, resumed


def test_the_contrastive_loss_equals_a_plain_one(apart):
    rng = np.random.default_rng(0)
    features, memory, labels = rng.normal(size=(6, 5)), rng.normal(size=(4, 5)), [0, 0, 0, 2, 2, 3]
    memory[2] = 0
    known = [(x, person) for person, x in enumerate(memory) if x.any()]
    losses = []
    for row, (x, person) in enumerate(zip(features, labels, strict=True)):
        others = [one for i, one in enumerate(zip(features, labels, strict=True)) if i != row]
        odds = [(np.exp(unit(x) @ unit(y) / 0.07), own == person) for y, own in others + known]
        wrong = sum(value for value, same in odds if not same)
        losses.append(np.mean([np.log(1 + wrong / value) for value, same in odds if same]))
    assert apart(contrast, features, np.array(labels), memory) == pytest.approx(np.mean(losses))


def contrast(*arrays):
    import torch

    from offline.network import train_transformer

    return train_transformer.contrast(*map(torch.from_numpy, arrays)).item()
