"""Deep recursion must not ask the system for memory at each call."""

import resource

from explorer.ir.allocation import with_room_to_recurse


def page_faults_of_recursing():
    def down(depth):
        return depth and down(depth - 1)

    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(1000):
        down(400)
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before


def test_frames_share_one_chunk():
    assert with_room_to_recurse(page_faults_of_recursing) < 500
