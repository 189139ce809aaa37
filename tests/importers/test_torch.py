"""`from_torch`, against PyTorch itself. These need the extra `torch`."""

import numpy as np
import pytest

import explorer as ex
from explorer.rewrite.producers import is_call

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def torch():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    return torch


def assert_agrees(torch, run, net, *inputs):
    with torch.no_grad():
        expected = net(*inputs).numpy()
    np.testing.assert_allclose(run(*(x.numpy() for x in inputs)), expected, rtol=1e-4, atol=1e-5)


def test_a_convolutional_network_keeps_its_batch_norm_and_its_layers(torch):
    nn = torch.nn
    stem = nn.Sequential(nn.Conv2d(3, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU6())
    net = nn.Sequential(
        stem, nn.MaxPool2d(2), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 2)
    )
    net(torch.randn(4, 3, 8, 8))  # so that the running statistics are not 0 and 1
    module = ex.from_torch(net.eval(), (torch.randn(2, 3, 8, 8),), [{0: "images"}])

    assert str(module["main"].params[0].type) == "float32(images, 3, 8, 8)"
    norm = next(b for b in module["main"].bindings if is_call(b.value, "nn.batch_norm"))
    assert norm.span.node.layer == ("0", "1")
    run = ex.compile(module)["main"]
    for batch in (1, 5):
        assert_agrees(torch, run, net, torch.randn(batch, 3, 8, 8))


def test_a_transformer_layer_keeps_the_names_of_its_sizes(torch):
    net = torch.nn.TransformerEncoderLayer(16, 2, 32, batch_first=True, activation="gelu").eval()
    sizes = {"src": {0: torch.export.Dim("batch"), 1: torch.export.Dim("tokens", max=64)}}
    module = ex.from_torch(net, {"src": torch.randn(2, 5, 16)}, sizes)

    assert str(module["main"].params[0].type) == "float32(batch, tokens, 16)"
    run = ex.compile(module)["main"]
    for shape in ((1, 1, 16), (3, 9, 16)):
        assert_agrees(torch, run, net, torch.randn(shape))


def test_one_tensor_will_do_for_the_inputs(torch):
    net, x = torch.nn.Linear(3, 2).eval(), torch.randn(4, 3)
    module = ex.from_torch(net, x)
    assert_agrees(torch, lambda array: ex.interpret(module, array), net, x)


def test_failures_are_explained(torch):
    with pytest.raises(ex.ParseError, match=r"Expected a torch\.nn\.Module, but got function"):
        ex.from_torch(lambda x: x, ())
    with pytest.raises(ex.ParseError, match="PyTorch cannot export `Linear`"):
        ex.from_torch(torch.nn.Linear(3, 2).eval(), (torch.randn(4, 5),))
    with pytest.raises(ex.ParseError, match="not supported: Elu"):
        ex.from_torch(torch.nn.ELU().eval(), (torch.randn(4),))
