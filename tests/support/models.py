"""Three real models from Hugging Face, as ONNX files, and inputs for them."""

from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

EXPORTS = Path(__file__).parents[2] / ".cache/models"


def minilm():
    return hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


def resnet50():
    example = np.zeros((2, 3, 224, 224), "float32")
    return exported("microsoft/resnet-50", "AutoModelForImageClassification", example, ["batch"])


def distilgpt2():
    example, axes = np.zeros((2, 9), "int64"), ["batch", "sequence"]
    return exported("distilbert/distilgpt2", "AutoModelForCausalLM", example, axes, use_cache=False)


def exported(name, kind, example, axes, **options):
    """The model's logits, through PyTorch's exporter. The file is kept for the next run."""
    path = EXPORTS / f"{name.split('/')[1]}.onnx"
    if not path.exists():
        import torch
        import transformers

        class Logits(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.model = getattr(transformers, kind).from_pretrained(name)

            def forward(self, x):
                return self.model(x, **options).logits

        arguments, sizes = (torch.from_numpy(example),), (dict(enumerate(axes)),)
        program = torch.onnx.export(Logits().eval(), arguments, dynamic_shapes=sizes, verbose=False)
        EXPORTS.mkdir(parents=True, exist_ok=True)
        program.save(partial := path.with_suffix(".partial.onnx"))
        partial.replace(path)
    return str(path)


def sentences(batch, length):
    """MiniLM's three inputs. All sentences but the first end in padding."""
    rng = np.random.default_rng(length)
    lengths = np.array([length, *rng.integers(1, length + 1, batch - 1)])
    mask = (np.arange(length) < lengths[:, None]).astype("int64")
    return [rng.integers(0, 30522, (batch, length)), mask, rng.integers(0, 2, (batch, length))]


def images(batch):
    return [np.random.default_rng(batch).normal(size=(batch, 3, 224, 224)).astype("float32")]


def prompts(batch, length):
    return [np.random.default_rng(length).integers(0, 50257, (batch, length))]


def runtime_of(path, threads=1):
    """ONNX Runtime's version of the model, as a function from inputs to its first output."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # once a run is over
    session = onnxruntime.InferenceSession(path, options)
    names = [given.name for given in session.get_inputs()]
    return lambda *arrays: session.run(None, dict(zip(names, arrays, strict=True)))[0]


def error_of(actual, expected):
    """The largest error, as a share of the largest magnitude."""
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    return float(np.abs(actual - expected).max() / np.abs(expected).max())
