"""Reading a file does nothing else, however it was saved; writing one never spoils the old."""

import io
import os
import resource
import signal
import sys
from contextlib import contextmanager, suppress

import nbformat
import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import explorer as ex
from explorer.cli import main
from explorer.teaching import running
from tests.support.onnx_models import model_of

PROGRAM = """\
# Größe, 名前
from tvm.script import relax as R

@R.function
def main(größe: R.Tensor((2,), "float32")):
    with R.dataflow():
        y = R.add(größe, größe)
        R.output(y)
    return y
"""
NAMES = ["my model (1)", "modèle 名前", "mode\u0300le", "it's <b>\"&%s{}", "-x", "a.b", "\udcff"]

SAVED = {
    "BOM": PROGRAM.encode("utf-8-sig"),
    "CRLF": PROGRAM.replace("\n", "\r\n").encode(),
    "CR": PROGRAM.replace("\n", "\r").encode(),
    "BOM and CRLF": PROGRAM.replace("\n", "\r\n").encode("utf-8-sig"),
    "tabs": PROGRAM.replace("    ", "\t").encode(),
    "trailing spaces": PROGRAM.replace("\n", " \t\n").encode(),
    "no last newline": PROGRAM.rstrip().encode(),
    "decomposed accents": PROGRAM.replace("ö", "o\u0308").encode(),
    "declared Latin-1": PROGRAM.replace("Größe, 名前", "coding: latin-1").encode("latin-1"),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_reads_like_a_clean_one(content, tmp_path):
    (path := tmp_path / "program.py").write_bytes(content)
    module = ex.load(path)
    assert module.script() == ex.parse(PROGRAM).script()
    span = module["main"].bindings[0].span
    assert (span.source.name, span.line) == (str(path), 7)

    path.write_bytes(content.replace(b"R.output(y)", b"R.output(z)"))
    with pytest.raises(ex.ParseError) as caught:
        ex.load(path)
    code, marks = caught.value.span.excerpt().split("\n")
    assert code.startswith(" 8 |") and code[marks.index("^")] == "z"


@pytest.mark.parametrize(
    "content",
    [PROGRAM.encode("utf-16"), PROGRAM.encode("cp1252", "ignore"), b"# coding: rot13\n", b"\0\1"],
    ids=["UTF-16", "undeclared", "no text encoding", "binary"],
)
def test_what_python_cannot_read_is_refused(content, tmp_path):
    (path := tmp_path / "program.py").write_bytes(content)
    with pytest.raises(ex.ParseError, match="Python"):
        ex.load(path)


@pytest.mark.parametrize("name", ["absent.py", "empty.py", ".", "a\0b"], ids=ascii)
def test_a_file_that_is_no_program(name, tmp_path):
    (tmp_path / "empty.py").touch()
    with pytest.raises(ex.ParseError):
        ex.load(tmp_path / name)


def save_model(path):
    model = model_of("(float[2] x) => (float[2] y) { y = Mul(x, w) }")
    model.graph.initializer.append(numpy_helper.from_array(np.float32([2, 2]), "w"))
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "poids é.bin")
    (path.parent / "poids é.bin").write_bytes(model.graph.initializer[0].raw_data)
    model.graph.initializer[0].ClearField("raw_data")
    path.write_bytes(model.SerializeToString())


@pytest.mark.parametrize("suffix", [".py", ".onnx", ".ONNX"])
@pytest.mark.parametrize("name", NAMES, ids=ascii)
def test_a_file_may_have_any_name(name, suffix, tmp_path):
    (folder := tmp_path / name).mkdir()
    path = folder / f"{name}{suffix}"
    path.write_bytes(PROGRAM.encode()) if suffix == ".py" else save_model(path)
    trace = ex.explore(str(path), [])
    assert ex.interpret(trace.source.after, np.float32([1, 2])).tolist() == [2, 4]
    trace.widget().static_html().encode()


@pytest.mark.parametrize("name", [NAMES[1], NAMES[3], NAMES[-1]], ids=ascii)
def test_the_command_line_takes_such_names_too(name, tmp_path):
    (source := tmp_path / f"{name}.txt").write_bytes(SAVED["BOM and CRLF"])
    np.save(given := tmp_path / f"{name}.npy", np.float32([1, 2]))
    result = tmp_path / f"{name}.npz"
    assert main(["run", str(source), "--input", f"größe={given}", "-o", str(result)]) == 0
    assert np.load(result)["result"].tolist() == [2, 4]


def test_the_command_line_prints_to_a_terminal_without_accents(tmp_path, monkeypatch):
    (source := tmp_path / "program.py").write_bytes(PROGRAM.encode())
    monkeypatch.setattr(sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert main(["show", str(source), "--passes", "DCE"]) == 0
    assert rb"main(gr\xf6\xdfe: " in terminal.detach().getvalue()


# Loading


@pytest.fixture(scope="module")
def audited():
    """Gives a list of the events, such as running code or opening a file, that Python reports."""
    lists = []
    sys.addaudithook(lambda event, args: lists and lists[-1].append((event, args)))

    @contextmanager
    def listen():
        lists.append(events := [])
        try:
            yield events
        finally:
            lists.pop()

    return listen


ATTEMPTS = [
    "open({path!r}, 'w')",
    "__import__('os').mkdir({path!r})",
    "os.mkdir({path!r})",
    "exec('open(%r, \"w\")' % {path!r})",
    "(lambda: open({path!r}, 'w'))()",
    "np.save({path!r}, 0)",
    "np.load({path!r})",
    "np.zeros(1).tofile({path!r})",
    "neighbour.value",
    "R.Tensor.__globals__['sys'].modules['os'].mkdir({path!r})",
    "R.builtins.open({path!r}, 'w')",
    "I.sys.modules['os'].mkdir({path!r})",
    "().__class__.__base__.__subclasses__()",
    "'{{0.__class__}}'.format(R)",
    "f'{{open({path!r})}}'",
    "explorer.script.load({path!r})",
    "I.ir_module(int)",
    "T.prim_func(np.array)",
    "max([{path!r}], key=open)",
]
PLACES = [
    "value = {0}\n" + PROGRAM.replace("(2,)", "(value,)"),
    PROGRAM.replace("R.add(größe, größe)", "R.const({0})"),
    PROGRAM.replace("(2,)", "({0!r},)"),
    PROGRAM.replace("@R.function", "@R.function(private={0})"),
]


def test_loading_runs_nothing_and_opens_nothing_else(audited, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "neighbour.py").write_text("value = 2")
    path, target = tmp_path / "program.py", str(tmp_path / "target")
    for attempt in ATTEMPTS:
        for place in PLACES:
            imports = "import explorer, neighbour, os, numpy as np\n"
            path.write_text(imports + place.format(attempt.format(path=target)), encoding="utf-8")
            with suppress(ex.ParseError):
                ex.load(path)  # so that explorer's own imports are done
            with audited() as events, pytest.raises(ex.ParseError):
                ex.load(path)
            opened = {os.fspath(args[0]) for event, args in events if event == "open"}
            assert opened - {"<unknown>"} == {str(path)}, attempt
            assert not {"exec", "import", "os.mkdir"} & {event for event, _ in events}, attempt
    assert not os.path.exists(target) and "neighbour" not in sys.modules


def test_the_python_around_a_program_is_passed_over(tmp_path):
    around = f"import os\nos.mkdir({str(tmp_path / 'made')!r})\nraise SystemExit\n"
    (path := tmp_path / "program.py").write_text(around + PROGRAM + around, encoding="utf-8")
    assert list(ex.load(path)) == ["main"] and [*tmp_path.iterdir()] == [path]


class MakesAFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_an_input_is_never_unpickled(tmp_path, capsys):
    (source := tmp_path / "program.py").write_bytes(PROGRAM.encode())
    np.save(given := tmp_path / "x.npy", np.array([MakesAFolder(made := tmp_path / "made")]))
    assert main(["run", str(source), "--passes", "DCE", "--input", f"größe={given}"]) == 1
    assert "not an array in .npy format" in capsys.readouterr().err and not made.exists()
    np.load(given, allow_pickle=True)
    assert made.exists()


# Saving


@contextmanager
def full_disk():
    """No file can grow past 100 bytes."""
    before, handler = (
        resource.getrlimit(resource.RLIMIT_FSIZE),
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize(("command", "name"), [("show", "page.html"), ("run", "results.npz")])
def test_a_save_that_fails_leaves_the_old_file_whole(command, name, tmp_path, capsys):
    (source := tmp_path / "program.py").write_bytes(PROGRAM.encode())
    (old := tmp_path / name).write_text("old")
    with full_disk():
        status = main([command, str(source), "--passes", "DCE", "-o", str(old)])
    assert status == 1 and "Cannot save" in capsys.readouterr().err
    assert old.read_text() == "old" and {*tmp_path.iterdir()} == {source, old}


@pytest.fixture
def export(tmp_path, monkeypatch):
    """Exports a lesson that links to a page and to a plain file. No kernel is started."""
    monkeypatch.setattr(running, "run", lambda *args: None)
    cell = nbformat.v4.new_markdown_cell("[notes](notes.md) [data](data.csv)")
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), tmp_path / "lesson.ipynb")
    (tmp_path / "notes.md").write_text("new")
    (tmp_path / "data.csv").write_text("new")
    (tmp_path / "site").mkdir()
    return lambda: main(["export", "--dir", str(tmp_path), "-o", str(tmp_path / "site")])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_export_that_fails_leaves_the_old_site_whole(export, tmp_path, capsys):
    assert export() == 0
    old = contents(tmp_path / "site")
    with full_disk():
        status = export()
    assert contents(tmp_path / "site") == old
    assert status == 1 and "Cannot save" in capsys.readouterr().err


@pytest.mark.parametrize(
    "name", ["course.css", "index.html", "lesson.html", "notes.md.html", "data.csv"]
)
def test_an_export_never_writes_into_an_old_file(name, export, tmp_path):
    (path := tmp_path / "site" / name).write_text("old")
    with path.open() as old:
        assert export() == 0
        assert old.read() == "old" != path.read_text()


def test_a_stepper_that_cannot_be_saved_leaves_the_old_one_whole(tmp_path):
    (old := tmp_path / "steppers" / "lesson-1.html").parent.mkdir()
    old.write_text("old")
    widget = ex.explore(PROGRAM, []).widget()
    with pytest.raises(ex.ExplorerError, match="Cannot save"), full_disk():
        running.save(widget.model_id, str(tmp_path), "lesson")
    assert contents(tmp_path) == {old: b"old"}


def test_results_may_have_any_name(tmp_path):
    (source := tmp_path / "kernel.py").write_text(
        "@T.prim_func\ndef main(file: T.Buffer(1), allow_pickle: T.Buffer(1)):\n"
        "    file[0] = 1\n    allow_pickle[0] = 2"
    )
    assert main(["run", str(source), "--passes", "DCE", "-o", str(tmp_path / "out")]) == 0
    assert dict(np.load(tmp_path / "out.npz")) == {"file": [1], "allow_pickle": [2]}
