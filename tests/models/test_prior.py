import numpy as np
import pytest

from models.bundle import STARTER, Bundle, starter_files
from models.bundle_files import MANIFEST, read_files, write_files
from models.errors import BundleError
from models.prior import PRIOR, SHIPPED, Prior
from models.site.looks import Pairs
from models.site.strangers import Strangers, Trial, expected
from tests.fixtures.tiny import write_tiny_bundle


def named(name):
    return Prior.model_validate_json((SHIPPED / f"{name}.json").read_bytes())


@pytest.fixture
def tiny(tmp_path):
    """A bundle's manifest, and its other files."""
    files = read_files(write_tiny_bundle(tmp_path))
    manifest = Bundle.from_files(files).manifest
    del files[MANIFEST]
    return manifest, files


def test_released_bundles_get_a_prior_and_keep_their_ids():
    starter, light = Bundle.load(STARTER), Bundle.from_files(starter_files(light=True))
    assert (starter.manifest.id, starter.prior) == ("9aad13bfe17e3b69", named("starter"))
    assert (light.manifest.id, light.prior) == ("f25dc54e21271066", named("light"))
    assert starter.prior != light.prior


def test_a_bundle_with_no_research_data_gets_the_prior_from_drawn_people(tmp_path, tiny):
    manifest, files = tiny
    manifest.sources = [one.model_copy(update={"terms": ""}) for one in manifest.sources]
    write_files(tmp_path, manifest, files)
    assert Bundle.load(tmp_path).prior == named("open")
    assert named("open").fitted_on == ["drawn people"]


def test_a_bundles_own_prior_is_part_of_its_id(tmp_path, tiny):
    (manifest, files), ids = tiny, {tiny[0].id}
    for doubt in (1, 2):
        own = named("open").model_copy(update={"doubt": doubt})
        write_files(tmp_path, manifest, files | {PRIOR: own.to_bytes()})
        loaded = Bundle.load(tmp_path)
        assert loaded.prior == own
        ids.add(loaded.manifest.id)
    assert len(ids) == 3


def test_a_prior_that_the_manifest_does_not_list_is_not_read(tmp_path, tiny):
    (tmp_path / PRIOR).write_bytes(named("open").to_bytes())
    assert Bundle.load(tmp_path).prior == named("light")


def test_a_damaged_prior_is_refused(tmp_path, tiny):
    manifest, files = tiny
    write_files(tmp_path, manifest, files | {PRIOR: named("open").to_bytes()})
    (tmp_path / PRIOR).write_bytes(named("starter").to_bytes()[:-9])
    with pytest.raises(BundleError, match=r"prior\.json does not match its checksum"):
        Bundle.load(tmp_path)
    (tmp_path / PRIOR).unlink()
    with pytest.raises(BundleError, match=r"prior\.json"):
        Bundle.load(tmp_path)
    write_files(tmp_path, manifest, files | {PRIOR: b'{"doubt": -1}'})
    with pytest.raises(BundleError, match=r"prior\.json cannot be read"):
        Bundle.load(tmp_path)


def test_a_site_of_a_dozen_people_has_most_of_the_say_in_its_strangers_mean():
    prior = named("starter").strangers
    usual = expected(prior, 12)[0]
    pairs = Pairs(np.full((12, 12), usual + 0.1), np.zeros((12, 12)), np.zeros((12, 12, 5)))
    assert 0.06 < Strangers.learn(prior, 12, [Trial(pairs, 12)]).means[0] - usual < 0.1
