import explorer as ex
from explorer.views.rail import rail_view

KERNEL = """
@T.prim_func
def double(A: T.Buffer((4,), "float32")):
    for i in range(4):
        A[i] = A[i] * T.float32(2)
"""


def test_a_lone_kernel_names_the_rail_and_has_no_graph_level():
    rail = rail_view(ex.explore(KERNEL))
    assert rail["title"] == "double"
    assert {stop["level"] for stop in rail["stops"]} == {"loops", "native"}
