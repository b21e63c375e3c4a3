"""Int8 graphs of small networks, run by onnxruntime."""

from collections import Counter

import numpy as np
import onnx
import pytest
import torch
from onnxscript import ir
from torch import nn

from adapt.export import int8_linear
from adapt.export.calibration import Channels, calibration_images
from adapt.export.quantisation import quantise
from adapt.export.rounding import Grid, integer_layer
from adapt.export.tracing import trace_backbone
from adapt.export.transformer import drop_unread_tokens, fuse_attention
from adapt.models.backbones import Backbone
from adapt.models.spec import BackboneSpec
from adapt.models.transformers_networks import OPTIONS
from adapt.training.optimisation import seeded
from serve.inference.runtime import open_session

SIDE = 28
SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
IMAGES = calibration_images(SIDE)
UNSEEN = np.ascontiguousarray(IMAGES[:7, ::-1])


class Residual(nn.Module):
    """Each kind of convolution and joint, with channels of very unequal sizes."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 16, 3), nn.ReLU(), nn.MaxPool2d(2))
        self.branch = nn.Sequential(
            nn.Conv2d(16, 32, 3, padding=1, groups=2), nn.ReLU(), nn.Conv2d(32, 16, 1, bias=False)
        )
        self.top = nn.Sequential(nn.SiLU(), nn.Conv2d(16, 16, 3, groups=16), nn.Flatten())
        with torch.no_grad():
            self.stem[0].weight *= torch.logspace(-1, 0.5, 16).view(-1, 1, 1, 1)
            self.branch[0].weight[0] = 0

    def forward(self, pixels):
        stem = self.stem(pixels)
        return self.top(stem + self.branch(stem))


class Pooled(nn.Sequential):
    def forward(self, pixels):
        return self[0](pixels).pooler_output


def traced(library, network):
    return trace_backbone(Backbone(BackboneSpec(name="test", library=library, image_size=SIDE), network))


@pytest.fixture(scope="module")
def graphs():
    from transformers import AutoModel, Dinov2Config

    config = Dinov2Config(**SIZES, initializer_range=0.2, layerscale_value=0.6)
    with seeded(0):
        fp32 = {
            "transformer": traced("transformers", AutoModel.from_config(config, **OPTIONS)),
            "convolutional": traced("timm", Residual()),
        }
    return {kind: (graph, quantise(graph, IMAGES)) for kind, graph in fp32.items()}


@pytest.fixture(params=["transformer", "convolutional"])
def pair(graphs, request):
    return graphs[request.param]


def features(graph, images, threads=1):
    return open_session(graph.SerializeToString(), "cpu", threads).run(None, {"images": images})[0]


def test_int8_features_are_close_to_fp32s(pair):
    exact, rough = (features(graph, UNSEEN) for graph in pair)
    assert 0 < np.linalg.norm(rough - exact) < 0.1 * np.linalg.norm(exact - exact.mean(axis=0))


def test_the_heavy_layers_are_all_int8(graphs):
    transformer, convolutional = (
        Counter(node.op_type for node in int8.graph.node) for _, int8 in graphs.values()
    )
    assert [transformer[name] for name in ("MatMul", "MatMulIntegerToFloat")] == [
        0,
        12 + len(int8_linear.TWO_BYTES),
    ]
    assert [convolutional[name] for name in ("Conv", "QLinearConv", "QLinearAdd", "Relu")] == [0, 4, 1, 0]
    assert convolutional["QuantizeLinear"] == convolutional["DequantizeLinear"] == 2


def test_a_second_byte_lowers_the_noise(graphs, monkeypatch):
    fp32, int8 = graphs["transformer"]
    monkeypatch.setattr(int8_linear, "TWO_BYTES", ())
    exact, *rough = (features(graph, UNSEEN) for graph in (fp32, int8, quantise(fp32, IMAGES)))
    assert np.linalg.norm(rough[0] - exact) < 0.9 * np.linalg.norm(rough[1] - exact)


def test_the_packed_weights_of_pytorchs_attention_are_int8_too():
    from transformers import SiglipVisionConfig, SiglipVisionModel

    with seeded(0):
        network = SiglipVisionModel(
            SiglipVisionConfig(**SIZES, image_size=SIDE, patch_size=7, intermediate_size=64)
        )
    fp32 = traced("timm", Pooled(network))
    int8 = quantise(fp32, IMAGES)
    assert "Split" in {node.op_type for node in fp32.graph.node} - {node.op_type for node in int8.graph.node}
    exact, rough = (features(graph, UNSEEN) for graph in (fp32, int8))
    assert np.linalg.norm(rough - exact) < 0.1 * np.linalg.norm(exact - exact.mean(axis=0))


def test_an_image_gets_the_same_bits_in_any_batch_and_on_any_threads(pair):
    alone = np.concatenate([features(pair[1], image[None]) for image in UNSEEN])
    np.testing.assert_array_equal(features(pair[1], UNSEEN, threads=3), alone)


def test_the_same_graph_gives_the_same_bytes_and_is_left_alone(pair):
    before = pair[0].SerializeToString()
    assert quantise(pair[0], calibration_images(SIDE)).SerializeToString() == pair[1].SerializeToString()
    assert pair[0].SerializeToString() == before


def test_the_transformers_rewrites_are_exact(graphs):
    graph = graphs["transformer"][0]
    model = ir.serde.deserialize_model(onnx.load_from_string(graph.SerializeToString()))
    fuse_attention(model)
    drop_unread_tokens(model)
    operators = Counter(node.op_type for node in model.graph)
    assert [operators[name] for name in ("MultiHeadAttention", "Softmax", "Gather")] == [2, 0, 3]
    rewritten = ir.serde.serialize_model(model)
    np.testing.assert_allclose(features(rewritten, UNSEEN), features(graph, UNSEEN), atol=1e-4)


@pytest.mark.parametrize(("inputs", "taps"), [(64, 1), (64, 9), (3, 49), (6, 9)])
def test_no_input_can_saturate_a_cpu_without_vnni(inputs, taps):
    weights = np.random.default_rng(0).uniform(-0.2, 1, (32, inputs, taps))
    seen = Channels(np.zeros(inputs), np.ones(inputs), np.zeros(inputs))
    whole = integer_layer(weights, np.zeros(32), Grid.covering(seen, np.ones(inputs)), seen.mean).weights
    in_kernel_order = whole.transpose(0, 2, 1).reshape(32, -1).astype(int)
    pairs = in_kernel_order[:, :-1:2] + in_kernel_order[:, 1::2]
    assert 2**14 < 255 * np.abs(pairs).max() < 2**15
