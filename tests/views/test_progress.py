import threading
from queue import Queue

import pytest

from explorer.diagnostics import progress as reporting
from explorer.diagnostics.progress import progress, watched


def test_nested_work_shows_all_its_words_and_the_outer_count(monkeypatch):
    monkeypatch.setattr(reporting, "QUIET_SECONDS", 0)
    seen = Queue()
    with watched(seen.put), progress("Verifying", 3) as begin:
        begin("CSE")
        begin("DCE")
        with progress("Compiling", 7) as inner:
            inner("matmul")
            status = next(s for s in iter(lambda: seen.get(timeout=30), 0) if "matmul" in s.text)
    assert status[:3] == ("Verifying: DCE · Compiling: matmul", 1, 3)


def test_quick_or_interrupted_work_shows_nothing_and_leaves_no_thread(monkeypatch):
    monkeypatch.setattr(reporting, "QUIET_SECONDS", 600)
    seen, threads = [], set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt), watched(seen.append), progress("Working"):
        raise KeyboardInterrupt
    assert seen == [] and set(threading.enumerate()) <= threads
