"""Real models through the default pipeline, against ONNX Runtime."""

from collections import Counter

import numpy as np
import pytest

import explorer as ex
from explorer.ir.graph import Constant
from explorer.ir.walk import leaves
from tests.support import models
from tests.support.programs import operators_of


@pytest.fixture(scope="module")
def minilm():
    return ex.explore(models.minilm())


def operators(step):
    return Counter(operators_of(step.after))


def test_minilm_matches_at_every_size_from_one_compile(minilm):
    theirs = models.runtime_of(models.minilm())
    for size in [(1, 1), (1, 16), (3, 7), (2, 67), (1, 512)]:
        inputs = models.sentences(*size)
        assert models.error_of(minilm[-1].run(*inputs), theirs(*inputs)) < 1e-4


def test_minilm_has_its_attention_recognised_and_its_projections_merged(minilm):
    before, after = operators(minilm.source), operators(minilm["MergeParallelMatmuls"])
    assert (before["matmul"], before["permute_dims"], before["nn.softmax"]) == (48, 24, 6)
    assert (after["matmul"], after["permute_dims"], after["nn.attention"]) == (24, 0, 6)
    assert minilm["RecognizeAttention"].summary == "6 recognised"


def test_minilm_refuses_a_sentence_longer_than_its_table_of_positions(minilm):
    with pytest.raises(ex.RunError, match=r"sequence_length (<=|≤) 512") as caught:
        minilm[-1].run(*models.sentences(1, 513))
    assert "513" in str(caught.value) and "/embeddings/Add_1" in str(caught.value)


def test_minilm_refuses_a_token_that_it_does_not_know(minilm):
    tokens, *others = models.sentences(1, 4)
    with pytest.raises(ex.RunError, match="30522"):
        minilm[-1].run(np.full_like(tokens, 40_000), *others)


def test_the_steps_of_minilm_share_their_weights(minilm):
    def bytes_held(steps):
        operands = (x for s in steps for b in s.after["main"].bindings for x in leaves(b.value))
        arrays = {id(x.array): x.array for x in operands if isinstance(x, Constant)}
        return sum(array.nbytes for array in arrays.values())

    assert bytes_held([minilm.source, *minilm]) < 1.7 * bytes_held([minilm.source])


@pytest.mark.full
def test_resnet_comes_from_pytorch_with_its_batch_norms_and_loses_them_all():
    import torch
    import transformers

    net = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50").eval()
    trace = ex.explore(ex.from_torch(net, torch.zeros(2, 3, 224, 224), [{0: "batch"}]))
    step = trace["FoldBatchNorm"]
    assert (operators(trace.source)["nn.batch_norm"], operators(step)["nn.batch_norm"]) == (53, 0)
    assert sum(remark.kind == "folded" for remark in step.remarks) == 53
    for batch in (1, 3):
        [images] = models.images(batch)
        with torch.no_grad():
            expected = net(torch.from_numpy(images)).logits.numpy()
        assert models.error_of(trace[-1].run(images), expected) < 1e-4


@pytest.mark.full
@pytest.mark.parametrize(
    ("fetch", "inputs_of", "sizes"),
    [
        (models.resnet50, models.images, [(1,), (2,), (5,)]),
        (models.distilgpt2, models.prompts, [(1, 1), (1, 9), (3, 45), (1, 300)]),
    ],
)
def test_the_exported_models_match_at_every_size_from_one_compile(fetch, inputs_of, sizes):
    ours, theirs = ex.compile(fetch())["main"], models.runtime_of(fetch())
    for size in sizes:
        inputs = inputs_of(*size)
        assert models.error_of(ours(*inputs), theirs(*inputs)) < 1e-4
