from functools import cache

import pytest

pytest.importorskip("peft")

import torch

from maatml.registry import Prompt, Task
from maatml_language.causal import CausalLearner
from maatml_language.settings import CausalTraining
from tests.plugins.language import tiny


@pytest.fixture(scope="session")
def base(tmp_path_factory):
    """The folder of a tiny model of the named architecture."""
    return cache(lambda kind="llama", **how: tiny.causal(tmp_path_factory.mktemp(kind), kind, **how))


@pytest.fixture(scope="session")
def learner():
    """Builds a causal learner whose adapters are not zero, so that each has a gradient."""

    def build(folder, rows, system="", template="<>", **training):
        prompt = Prompt(system, template, "<>")
        torch.manual_seed(0)
        task = Task(CausalTraining(**training), "expected", "request", (), str(folder), prompt)
        built = CausalLearner(task, rows).train()
        for name, weights in built.named_parameters():
            if "lora_B" in name:
                torch.nn.init.normal_(weights, std=0.02)
        return built

    return build
