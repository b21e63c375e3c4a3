"""A user's own classifier, in each form, against the way its own library runs it."""

import numpy as np
import pytest
import timm
import torch
import torchvision
import transformers as hf
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from safetensors.torch import save_file
from torch import nn
from torchvision import transforms

from adapt.config.params import Preprocessing
from adapt.models.bundle import Bundle
from adapt.training.optimisation import seeded
from serve.errors import InputError
from serve.inference.images import decode
from serve.inference.resizing import Resize
from tests.helpers.backbones import CLASSES, VISION, WORDS, text_image_folder
from tests.helpers.files import write
from tests.helpers.synthetic import write_pictures
from tests.helpers.workspaces import init

pytestmark = pytest.mark.slow

IMAGENET = transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


def recipe(short, size):
    return transforms.Compose(
        [transforms.Resize(short), transforms.CenterCrop(size), transforms.ToTensor(), IMAGENET]
    )


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Wide and tall, so that a crop and a stretch differ."""
    files = write_pictures(tmp_path_factory.mktemp("photos"), WORDS, 3)
    for number, file in enumerate(files):
        Image.open(file).resize([(90, 60), (50, 77)][number % 2], Image.Resampling.BICUBIC).save(file)
    return files


@torch.no_grad()
def assert_same(bundle, network, processor, photos):
    spec = bundle.backbone.spec
    ours = np.stack([decode(file.read_bytes(), spec.image_size, spec.resize) for file in photos])
    theirs = network.eval()(torch.stack([processor(Image.open(file)) for file in photos]))
    logits = bundle.classifier.head(bundle.backbone(torch.from_numpy(ours)))
    theirs = getattr(theirs, "logits", theirs)
    assert (logits - theirs).norm() < 0.05 * (theirs - theirs.mean(dim=0)).norm()


def small_network():
    with seeded(0):
        return nn.Sequential(
            nn.Conv2d(3, 8, 2, 2), nn.ReLU(), nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(32, 3)
        )


def exported(network, path, size=32, **options):
    torch.onnx.export(network.eval(), (torch.zeros(1, 3, size, size),), path, verbose=False, **options)
    return path


def test_a_torchvision_checkpoint_with_its_own_head_survives_saving(tmp_path, photos):
    with seeded(0):
        network = torchvision.models.resnet18()
        network.fc = nn.Sequential(nn.Dropout(), nn.Linear(512, 3))
    weights = {f"module.{name}": weight for name, weight in network.state_dict().items()}
    torch.save({"epoch": 3, "state_dict": weights}, tmp_path / "model.pt")
    Bundle.load(str(tmp_path / "model.pt"), True, CLASSES, "ResNet18").save(tmp_path / "saved")
    bundle = Bundle.load(str(tmp_path / "saved"))
    assert bundle.classes == CLASSES
    assert_same(bundle, network, torchvision.models.ResNet18_Weights.IMAGENET1K_V1.transforms(), photos)


def test_a_timm_state_dict_and_flags_that_change_its_preprocessing(tmp_path, photos):
    with seeded(0):
        network = timm.create_model("test_convnext", num_classes=3)
    save_file(network.state_dict(), file := tmp_path / "model.safetensors")
    processor = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    assert_same(Bundle.load(str(file), True, CLASSES, "test_convnext"), network, processor, photos)
    flags = Preprocessing(size=64, crop=0, mean="0", std="1, 1, 1", channels="bgr")
    plain = transforms.Compose(
        [transforms.Resize((64, 64), 3), transforms.ToTensor(), lambda one: one.flip(0)]
    )
    assert_same(Bundle.load(str(file), True, CLASSES, "test_convnext", flags), network, plain, photos)


def test_a_transformers_classifier_whose_head_reads_more_than_the_pooled_output(tmp_path, photos):
    with seeded(0):
        settings = hf.Dinov2Config(**VISION, id2label=dict(enumerate(CLASSES)), initializer_range=0.1)
        network = hf.Dinov2ForImageClassification(settings)
    processor = hf.BitImageProcessor(size={"shortest_edge": 20}, crop_size={"height": 16, "width": 16})
    for part in (network, processor):
        part.save_pretrained(tmp_path)
    bundle = Bundle.load(str(tmp_path))
    assert bundle.classes == CLASSES
    assert_same(bundle, network, lambda image: processor(image, return_tensors="pt").pixel_values[0], photos)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("options", [{"dynamo": False, "opset_version": 13}, {"dynamo": True}])
def test_an_onnx_classifier_with_a_fixed_batch_and_a_softmax(tmp_path, photos, options):
    network = small_network()
    file = exported(nn.Sequential(network, nn.Softmax(dim=1)), tmp_path / "model.onnx", 28, **options)
    assert_same(Bundle.load(str(file), True, CLASSES), network, recipe(32, 28), photos)


@pytest.mark.filterwarnings("ignore")
def test_a_single_logit_is_the_second_of_two_classes(tmp_path):
    network = nn.Sequential(small_network()[:-1], nn.Linear(32, 1), nn.Sigmoid())
    bundle = Bundle.load(str(exported(network, tmp_path / "model.onnx", dynamo=False)), True, ["no", "yes"])
    images = bundle.backbone.noise_images(2)
    ours = bundle.classifier(bundle.backbone(images)).probabilities[:, 1:]
    assert torch.allclose(ours, network(bundle.backbone.normalise(images)), atol=1e-5)


class Trap:
    def __reduce__(self):
        return print, ("ran",)


def test_what_cannot_be_loaded_is_refused_and_no_pickled_code_runs(tmp_path, capsys):
    torch.save({"state_dict": Trap()}, tmp_path / "trap.pt")
    torch.save(timm.create_model("test_resnet", num_classes=4).state_dict(), tmp_path / "model.pt")
    write(tmp_path / "cut.onnx", "half a file")
    for name, architecture, cause in [
        ("trap.pt", "resnet18", "pickled code"),
        ("model.pt", None, "--architecture"),
        ("model.pt", "resnet81", "Did you mean"),
        ("model.pt", "resnet18", "is not a resnet18"),
        ("model.pt", "test_resnet", "4 outputs but 3 class names"),
        ("cut.onnx", None, "not a whole ONNX model"),
    ]:
        with pytest.raises(InputError, match=cause):
            Bundle.load(str(tmp_path / name), True, CLASSES, architecture)
    with pytest.raises(InputError, match="--classes"):
        Bundle.load(str(tmp_path / "model.pt"), True, [], "test_resnet")
    assert "ran" not in capsys.readouterr().out


@given(st.integers(1, 200), st.integers(1, 200), st.sampled_from([0.25, 0.875, 1.0]))
def test_a_crop_gives_the_square_for_any_picture(width, height, crop):
    resize = Resize.parse(str(Resize(crop, "bilinear")))
    assert np.array_equal(resize.apply(Image.new("L", (width, height), 9), 24), np.full((24, 24), 9))


@pytest.mark.filterwarnings("ignore")
def test_source_only_is_the_users_model_and_auto_takes_its_labels_to_another_backbone(tmp_path, capsys):
    files = write_pictures(tmp_path / "new", CLASSES, 12, shifted=True)
    truth, network = torch.arange(3).repeat_interleave(12), small_network()
    pixels = torch.stack([recipe(32, 28)(Image.open(file)) for file in files])
    optimiser = torch.optim.Adam(network.parameters(), 0.02)
    for _ in range(40):
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(pixels), truth).backward()
        optimiser.step()
    codes = ["z9", "a1", "m5"]
    names = write(tmp_path / "classes.txt", "\n".join(codes))
    data = ["--source-model", exported(network, tmp_path / "own.onnx", 28, dynamo=False), "--classes", names]
    data += ["--target", tmp_path / "new", "--closed-set"]

    model = init(tmp_path / "plain", *data, "--method=source-only").build(stop="export").model
    assert "resize to 32 and crop the middle 28 pixels (bilinear)" in capsys.readouterr().err
    served = np.stack([one.probabilities for one in model.predict(files)])[
        :, list(map(model.classes.index, codes))
    ]
    np.testing.assert_allclose(served, network(pixels).softmax(dim=1).detach(), atol=0.02)

    table = "".join(
        f"{file.parent.name}/{file.name},{codes[label]}\n" for file, label in zip(files, truth, strict=True)
    )
    data += ["--truth", write(tmp_path / "truth.csv", f"id,label\n{table}"), "--budget=0"]
    stronger = init(tmp_path / "work", *data, "--backbone", text_image_folder(tmp_path / "clip")).build()
    assert (
        stronger.model.metadata.provenance["backbone"] == "network"
        and stronger.model.metadata.input_size == 16
    )
    assert [stronger.metrics["target"][one]["accuracy"] for one in ("source_only", "adapted")] == [100, 100]
