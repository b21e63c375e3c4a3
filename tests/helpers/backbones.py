"""Tiny networks, saved as their publishers save them."""

import json

import numpy as np
import timm
import torch
import transformers as hf
from PIL import Image
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from torch.nn.functional import cross_entropy

from adapt.training.optimisation import seeded
from tests.helpers.synthetic import write_pictures

CLASSES = ["pen", "cup", "hat"]
WORDS = [*CLASSES, "key"]
"""What the text-image network calls the first four patterns of `write_pictures`."""
BLOCK = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
VISION = BLOCK | {"image_size": 16, "patch_size": 4}


def timm_folder(folder, label_names):
    with seeded(0):
        network = timm.create_model("test_resnet", num_classes=3).eval()
    folder.mkdir()
    save_file(network.state_dict(), folder / "model.safetensors")
    data = {"input_size": [3, 32, 32], "mean": [0.5] * 3, "std": [0.5] * 3}
    config = {
        "architecture": "test_resnet",
        "num_classes": 3,
        "label_names": label_names,
        "pretrained_cfg": data,
    }
    (folder / "config.json").write_text(json.dumps(config))
    return network


def _processor():
    return hf.ViTImageProcessor(size={"height": 16, "width": 16})


def write_tints(folder, per_class, seed):
    """Pictures of WORDS, whose class lies in the green and the blue. The red is noise."""
    rng, files = np.random.default_rng(seed), []
    for name, tint in zip(WORDS, [(40, 40), (40, 215), (215, 40), (215, 215)], strict=True):
        (folder / name).mkdir(parents=True)
        for number in range(per_class):
            pixels = np.dstack([rng.integers(256, size=(16, 16)), tint + rng.integers(-30, 30, (16, 16, 2))])
            files.append(folder / name / f"{number}.png")
            Image.fromarray(pixels.astype(np.uint8)).save(files[-1])
    return files


def transformer_folder(folder, *, blind=False):
    """A blind one's attention reads only the red, so green and blue stay in the patches' own tokens."""
    with seeded(0), torch.no_grad():
        network = hf.Dinov2Model(hf.Dinov2Config(**VISION, initializer_range=0.1))
        if blind:
            filters = network.embeddings.patch_embeddings.projection.weight
            filters[:16, 1:] = filters[16:, 0] = 0
            filters[:16] *= 10
            filters[16:] -= filters[16:].mean(dim=0)
            for name, weight in network.named_parameters():
                if "attention" in name and weight.ndim == 2:
                    weight[:, 16:] = 0
    network.save_pretrained(folder)
    _processor().save_pretrained(folder)
    return folder


def text_image_folder(folder):
    """A CLIP that has been trained on WORDS, alone and as the description of some other name."""
    vocabulary = {word: number for number, word in enumerate(["?", "a", "photo", "of", *WORDS, "."])}
    words = Tokenizer(models.WordLevel(vocabulary, unk_token="?"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    words.post_processor = processors.TemplateProcessing("$A .", special_tokens=[(".", vocabulary["."])])
    tokenizer = hf.PreTrainedTokenizerFast(tokenizer_object=words, pad_token=".")
    prompts = [f"a photo of {start}{word}" for start in ("", "other, ") for word in WORDS]
    tokens = tokenizer(prompts, padding="max_length", max_length=8, return_tensors="pt")["input_ids"]
    files = [
        file
        for shifted in (0, 1)
        for file in write_pictures(folder / str(shifted), WORDS, 16, shifted=shifted, seed=9)
    ]
    pixels = _processor()([Image.open(file) for file in files], return_tensors="pt").pixel_values
    labels = torch.tensor([WORDS.index(file.parent.name) for file in files])
    ends = dict.fromkeys(("bos_token_id", "eos_token_id", "pad_token_id"), vocabulary["."])
    text = BLOCK | ends | {"vocab_size": len(vocabulary), "max_position_embeddings": 8}
    with seeded(0):
        network = hf.CLIPModel(hf.CLIPConfig(text_config=text, vision_config=VISION, projection_dim=16))
        optimiser = torch.optim.Adam(network.parameters(), 3e-3)
        for _ in range(60):
            logits = network(input_ids=tokens, pixel_values=pixels).logits_per_image
            optimiser.zero_grad()
            sum(cross_entropy(half, labels) for half in logits.chunk(2, dim=1)).backward()
            optimiser.step()
    for part in (network, tokenizer, _processor()):
        part.save_pretrained(folder / "network")
    return folder / "network"
