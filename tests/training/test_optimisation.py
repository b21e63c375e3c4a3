import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import torch

from adapt.training.optimisation import seeded, torch_device


def test_two_threads_each_get_their_own_seed_and_leave_the_global_one():
    both_inside, before = threading.Barrier(2), torch.get_rng_state()

    def draw(seed):
        with seeded(seed):
            with suppress(threading.BrokenBarrierError):
                both_inside.wait(0.2)
            return torch.rand(3)

    with ThreadPoolExecutor(2) as threads:
        drawn = list(threads.map(draw, (1, 2)))
    for seed, values in zip((1, 2), drawn, strict=True):
        assert torch.equal(values, torch.rand(3, generator=torch.Generator().manual_seed(seed)))
    assert torch.equal(torch.get_rng_state(), before)


def test_no_seed_is_left_for_a_cuda_that_starts_later():
    waiting = torch.cuda._lazy_seed_tracker.get_calls()[:]
    with seeded(5):
        pass
    assert torch.cuda._lazy_seed_tracker.get_calls() == waiting


def test_a_gpus_generator_and_tf32_change_only_inside_the_block(monkeypatch):
    gpu = torch.Generator().manual_seed(1)
    stand_in = {
        "is_available": lambda: True,
        "is_initialized": lambda: True,
        "init": lambda: None,
        "default_generators": (gpu,),
        "get_rng_state": lambda _: gpu.get_state(),
        "set_rng_state": lambda state, _: gpu.set_state(state),
    }
    for name, value in stand_in.items():
        monkeypatch.setattr(torch.cuda, name, value)
    torch_device("cuda")
    with pytest.raises(KeyError), seeded(5):
        inside = gpu.initial_seed(), torch.backends.cudnn.conv.fp32_precision
        raise KeyError
    assert inside == (5, "ieee")
    assert gpu.initial_seed() == 1 and torch.backends.cudnn.allow_tf32
