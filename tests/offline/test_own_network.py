import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from models.bundle import STARTER, Bundle
from models.embedding import distances, take
from models.errors import BundleError, ChoiceError
from models.features.embedder import Embedder, read_whole
from models.manifest import EmbedderInput
from models.ranking import Comparison
from offline.corpus import Corpus
from offline.datasets import load_dataset
from offline.datasets.drawn import draw_person, write_people
from offline.foundation import load_foundation
from offline.own_network import add_network
from offline.progress import progress_bars
from offline.training import train_bundle
from tests.app.test_cli import resight
from tests.fixtures.tiny import write_tiny_bundle

MEAN, STD = (0.5, 0.4, 0.3), (0.2, 0.25, 0.3)
STATED = EmbedderInput(
    height=128, width=64, channels="bgr", white=1, mean=MEAN, std=STD, output=None
)


def stripes(shape=("n", 3, 128, 64), last="Flatten", outputs=("vector",), scale=1.0, tall=16):
    """A network whose vector is each channel's mean in horizontal stripes."""
    order = [0, 1, 2, 3] if shape[1] == 3 else [0, 3, 1, 2]
    nodes = [
        helper.make_node("Transpose", ["image"], ["planes"], perm=order),
        helper.make_node("Mul", ["planes", "scale"], ["scaled"]),
        helper.make_node(
            "AveragePool", ["scaled"], ["map"], kernel_shape=[tall, 32], strides=[tall, 32]
        ),
        helper.make_node(last, ["map"], ["vector"]),
    ]
    graph = helper.make_graph(
        nodes,
        "stripes",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(np.float32(scale), "scale")],
    )
    opsets = [helper.make_opsetid("", 17)]
    return helper.make_model(graph, ir_version=8, opset_imports=opsets).SerializeToString()


@pytest.fixture(scope="module")
def starter():
    return Bundle.load(STARTER)


@pytest.mark.parametrize("shape", [("n", 3, 128, 64), (2, 3, "h", "w"), (1, 128, 64, 3)])
def test_a_network_gets_what_was_stated_whatever_its_layout_and_batch(shape):
    crops = [draw_person(person) for person in range(3)]
    planes = ((np.stack(crops)[..., ::-1] / 255 - MEAN) / STD).transpose(0, 3, 1, 2)
    plain = planes.reshape(3, 3, 8, 16, 2, 32).mean((3, 5)).reshape(3, -1)
    plain /= np.linalg.norm(plain, axis=1, keepdims=True)
    assert Embedder(stripes(shape), STATED)(crops) == pytest.approx(plain, abs=1e-4)


@pytest.mark.parametrize(
    ("network", "name", "cause"),
    [
        (b"not a network", "own", "cannot load"),
        (stripes(("n", 3, 256, 128)), "own", "128 high and 64 wide"),
        (stripes(last="Identity"), "own", "not a vector"),
        (stripes(outputs=("map", "vector")), "own", "one of: map, vector"),
        (stripes(scale=np.nan), "own", "NaN"),
        (stripes(scale=0), "own", "same vector"),
        (stripes(), "../own", "small letters"),
        (stripes(), "lomo", "already names"),
    ],
    ids=range(8),
)
def test_a_mismatch_is_refused_with_its_cause(starter, network, name, cause):
    with pytest.raises(BundleError, match=cause):
        add_network(starter, name, Embedder(network, STATED))


def test_weights_that_lie_beside_a_network_are_taken_in(tmp_path, monkeypatch):
    file, crops = tmp_path / "net.onnx", [draw_person(0)]
    network = stripes(scale=np.linspace(1, 2, 128 * 64).reshape(128, 64))
    apart = {"save_as_external_data": True, "location": "net.onnx.data"}
    onnx.save(onnx.load_from_string(network), file, **apart)
    monkeypatch.chdir(tmp_path)  # Where ONNX Runtime would find them by chance.
    whole = read_whole(file)
    (tmp_path / "net.onnx.data").unlink()

    assert Embedder(whole, STATED)(crops) == pytest.approx(Embedder(network, STATED)(crops))
    with pytest.raises(BundleError, match=r"net\.onnx\.data"):
        read_whole(file)


def test_a_missing_provider_is_an_error_and_not_the_cpu():
    with pytest.raises(ChoiceError, match="no provider"):
        Embedder(stripes(), STATED, "AbacusExecutionProvider")


def test_a_network_is_taken_from_a_revision_on_the_hub(tmp_path, monkeypatch):
    repository, commit = tmp_path / "hub" / "models--lab--stripes", "c" * 40
    snapshot = repository / "snapshots" / commit / "onnx"
    for folder in (snapshot, repository / "blobs", repository / "refs"):
        folder.mkdir(parents=True)
    (repository / "refs" / "v2").write_text(commit)
    network = onnx.load_from_string(stripes(scale=np.ones((128, 64))))
    onnx.save(network, snapshot / "a.onnx", save_as_external_data=True, location="a.onnx.data")
    for number, file in enumerate(list(snapshot.iterdir())):  # The cache holds links to blobs.
        file.symlink_to(file.rename(repository / "blobs" / str(number)))
    monkeypatch.setenv("HF_HUB_CACHE", str(repository.parent))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    options = ["--name", "own", "--height", 128, "--width", 64, "--channels", "bgr"]
    options += ["--mean", *MEAN, "--std", *STD, "--out", tmp_path / "added"]

    missing = "hf:lab/stripes@v1/onnx/a.onnx"
    assert f"{missing} could not be downloaded" in resight("add-network", missing, *options).stderr
    assert resight("add-network", "hf:lab/stripes@v2/onnx/a.onnx", *options).returncode == 0
    assert (tmp_path / "added" / "own-own.onnx").stat().st_size > 128 * 64 * 4


def test_a_network_has_no_say_until_it_is_measured(tmp_path):
    base, embedder = (
        Bundle.load(write_tiny_bundle(tmp_path / "tiny", 32)),
        Embedder(stripes(), STATED),
    )
    write_people(tmp_path / "site", range(60), ["door", "yard"])
    dataset = load_dataset(tmp_path / "site")
    site = Corpus(dataset, dataset.training, progress_bars())

    assert add_network(base, "own", embedder).bundle.fusion.says.tolist() == [1, 0]
    assert add_network(base, "own", embedder, site=site).bundle.fusion.says[1] > 0.05


def test_a_network_joins_without_labels_and_is_then_trained_with_them(tmp_path):
    (tmp_path / "own.onnx").write_bytes(stripes(tall=1))  # Long enough to be shortened.
    command = ["add-network", tmp_path / "own.onnx", "--name", "stripes", "--height", 128]
    command += ["--width", 64, "--channels", "bgr", "--std", *STD, "--out", tmp_path / "added"]
    assert "do not suit" in resight(*command, "--mean", 124, 116, 104).stderr
    run = resight(*command, "--mean", *MEAN, "--weight", 1)
    assert run.returncode == 0, run.stderr
    added = Bundle.load(tmp_path / "added")

    write_people(tmp_path / "site", range(8), ["door", "yard"])
    dataset = load_dataset(tmp_path / "site")
    corpus = Corpus(dataset, dataset.training, progress_bars())
    train_bundle(corpus, dataset.training, load_foundation(None, added)).save(tmp_path / "trained")
    trained = Bundle.load(tmp_path / "trained")
    assert "stripes" in trained.manifest.accuracy.rank1

    crops = [draw_person(21, shot=1), *(draw_person(person) for person in range(20, 24))]
    for bundle in (added, trained):
        embedded = bundle.embed(crops, ["door"] * 5)
        each = distances(take(embedded, [0]), take(embedded, slice(1, 5)))
        comparison = Comparison(bundle, each, np.arange(4))
        fused, weights = comparison.fused("learned")
        assert comparison.by_method("stripes").rows[0] == fused.rows[0] == 1
        assert weights["stripes"] > 0

    (tmp_path / "added" / "own-stripes.onnx").write_bytes(stripes())
    with pytest.raises(BundleError, match="checksum"):
        Bundle.load(tmp_path / "added")
