from models.bundle import Bundle
from offline.datasets.drawn import write_people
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
