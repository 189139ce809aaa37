"""What `trace.save` writes, and what it does when it cannot."""

import base64
import gzip
import json
import re

import pytest

import explorer as ex
from explorer.cli import main
from explorer.widgets import gathering, requests
from tests.support.layered_model import WEIGHT, layered_model
from tests.support.widget_programs import chain

CSE = [ex.passes.EliminateCommonSubexpr()]


def contents(path):
    packed = re.search(r'id="contents">([^<]*)<', path.read_text())[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)))


def test_the_command_line_writes_a_page_without_llvms_passes(tmp_path):
    (source := tmp_path / "chain.py").write_text(chain(2))
    assert main(["show", str(source), "-o", str(tmp_path / "out.html")]) == 0
    page = contents(tmp_path / "out.html")
    asked = {op for op, *_ in page["requests"]}
    assert {"diff", "graph", "shapes", "loops", "run", "code"} <= asked
    assert not any(op.startswith("llvm_pass") for op in asked)
    assert page["left_out"] == [] and not any("view failed" in text for text in page["parts"])


@pytest.mark.parametrize("width", [5, pytest.param(24, marks=pytest.mark.full)])
def test_weights_stay_out(tmp_path, width):
    ex.explore(layered_model(1, width), CSE).save(path := tmp_path / "model.html")
    replies = "".join(contents(path)["parts"])
    assert "R.matmul" in replies and str(WEIGHT)[:7] not in replies


def test_slow_views_share_one_budget_of_time(tmp_path, monkeypatch):
    clock = []

    def slow(*_):
        clock.append(1)
        return {"error": "This took a second."}

    monkeypatch.setattr(gathering, "_worked", lambda: len(clock))
    monkeypatch.setattr(gathering, "answer", slow)
    ex.explore(chain(2), CSE * 30).save(path := tmp_path / "page.html")
    page = contents(path)
    assert gathering.SECONDS / 2 < len(clock) <= gathering.SECONDS + 1
    assert {"changes", "shapes"} <= {item["part"] for item in page["left_out"]}
    assert "shapes" in {op for op, *_ in page["requests"]}


def test_an_interrupted_save_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    (path := tmp_path / "page.html").write_text("old")
    monkeypatch.setitem(requests.ANSWERS, "shapes", interrupt)
    with pytest.raises(KeyboardInterrupt):
        ex.explore(chain(2), CSE).save(path)
    assert path.read_text() == "old" and [*tmp_path.iterdir()] == [path]


def test_saving_again_keeps_the_files_mode_and_its_link(tmp_path):
    (path := tmp_path / "page.html").touch(0o600)
    (link := tmp_path / "link.html").symlink_to(path)
    ex.explore(chain(1), []).save(link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600 and contents(path)


@pytest.mark.parametrize("name", ["missing/page.html", ".", "a\0b", "x" * 300, None])
def test_a_bad_path_is_a_clear_error(tmp_path, name):
    with pytest.raises(ex.ExplorerError, match=r"Cannot save|saved to a path"):
        ex.explore(chain(1), []).save(name and tmp_path / name)
    assert [*tmp_path.iterdir()] == []
