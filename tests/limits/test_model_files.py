"""ONNX files, and the weights in and beside them."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import explorer as ex
from explorer.cli import main
from explorer.script import limits
from explorer.script.printer import constants
from tests.support.onnx_models import model_of
from tests.support.programs import constants_in

WEIGHTS = np.arange(600, dtype="float32").reshape(20, 30) + 0.625
ONES = np.ones((1, 20), "float32")


def dense():
    model = model_of("""(float[n, 20] x) => (float[n, 30] z) {
        a = MatMul(x, w)  b = MatMul(x, w)  z = Max(a, b)
    }""")
    model.graph.initializer.append(numpy_helper.from_array(WEIGHTS, "w"))
    return model


@pytest.fixture
def path(tmp_path):
    """A model whose weights are in `w.bin`."""
    (folder := tmp_path / "model").mkdir()
    onnx.save(dense(), folder / "m.onnx", save_as_external_data=True, location="w.bin")
    return folder / "m.onnx"


def pointing(path, **entries):
    model = onnx.load(path, load_external_data=False)
    for entry in model.graph.initializer[0].external_data:
        entry.value = str(entries.get(entry.key, entry.value))
    path.write_bytes(model.SerializeToString())
    return path


def test_weights_are_shared_by_their_readers_and_by_the_steps():
    module = ex.from_onnx(dense())
    first, second = constants_in(module)
    trace = ex.explore(module, [ex.passes.EliminateCommonSubexpr(), ex.passes.LegalizeOps()])
    assert first is second is constants_in(trace[-1].after)[0]


def test_weights_stay_out_of_listings_but_not_out_of_the_script(path, capsys):
    module = ex.load(path)
    assert main(["show", str(path)]) == 0
    for text in (repr(module), module["main"].span.source.text, capsys.readouterr().out):
        assert "MatMul" in text or "matmul" in text
        assert "599.625" not in text
    ex.assert_structural_equal(ex.parse(module.script()), module)


def test_many_weights_are_written_as_bytes_which_the_limit_on_text_leaves_out(
    monkeypatch, tmp_path
):
    module = ex.from_onnx(dense())
    monkeypatch.setattr(constants, "_ALL_DECIMAL", 100)
    monkeypatch.setattr(limits, "SOURCE_CHARACTERS", 2000)
    (script := tmp_path / "model.py").write_text(module.script())
    assert script.stat().st_size > 6000
    ex.assert_structural_equal(ex.load(script), module)
    monkeypatch.setattr(limits, "WEIGHT_CHARACTERS", 1000)
    with pytest.raises(ex.ParseError, match="longer than"):
        ex.parse(module.script())


def test_external_weights_are_read(path):
    assert path.stat().st_size < WEIGHTS.nbytes
    np.testing.assert_array_equal(ex.interpret(ex.load(path), ONES), ONES @ WEIGHTS)


def test_a_model_and_its_weights_may_be_links_into_one_folder(path, tmp_path):
    (snapshot := tmp_path / "snapshot").mkdir()
    for file in path.parent.iterdir():
        (snapshot / file.name).symlink_to(file)
    assert ex.structural_equal(ex.load(snapshot / "m.onnx"), ex.load(path))


def test_weights_outside_the_folder_are_never_read(path, tmp_path):
    outside = (path.parent / "w.bin").rename(tmp_path / "w.bin")
    (path.parent / "link.bin").symlink_to(outside)
    (path.parent / "up").symlink_to(tmp_path)
    (tmp_path / "model-2").mkdir()  # its name begins as the folder's does
    (tmp_path / "model-2/w.bin").write_bytes(outside.read_bytes())
    for location in (
        "../w.bin",
        outside,
        "link.bin",
        "up/w.bin",
        "a/../../w.bin",
        "../model-2/w.bin",
    ):
        with pytest.raises(ex.ParseError, match="outside the model's folder"):
            ex.load(pointing(path, location=location))


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "gone.bin"}, "`w` are in 'gone.bin', which is missing"),
        ({"location": ""}, "which is missing"),
        ({"location": "a\0b"}, "is damaged"),
        ({"offset": 4}, "too short"),
        ({"offset": -4}, "too short"),
        ({"offset": "x"}, "is damaged"),
        ({"length": 8}, "does not fit its shape"),
    ],
)
def test_faulty_external_weights_are_explained(path, entries, message):
    with pytest.raises(ex.ParseError, match=message):
        ex.load(pointing(path, **entries))


def test_a_proto_cannot_find_its_external_weights(path):
    with pytest.raises(ex.ParseError, match="has not been loaded"):
        ex.from_onnx(onnx.load(path, load_external_data=False))


@pytest.mark.parametrize("indices", [[1, 2], [[0, 1], [1, 0]]])
def test_sparse_weights_are_filled_in(indices):
    parts = (
        numpy_helper.from_array(np.float32([5, 7]), "w"),
        numpy_helper.from_array(np.array(indices)),
    )
    model = model_of("() => (float[2, 2] y) { y = Relu(w) }")
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 2]))
    assert ex.interpret(ex.from_onnx(model)).tolist() == [[0, 5], [7, 0]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (dense().SerializeToString()[:1000], "is damaged"),
        (b"<!DOCTYPE html>", "is not an ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "Git LFS pointer"),
        (None, "Cannot read"),
    ],
    ids=["empty", "cut", "page", "pointer", "absent"],
)
def test_a_file_that_is_no_model_is_explained(content, message, tmp_path):
    if content is not None:
        (tmp_path / "m.onnx").write_bytes(content)
    with pytest.raises(ex.ParseError, match=message):
        ex.load(tmp_path / "m.onnx")
