"""The Plan: all of a model folder's configuration, frozen and typed."""

from typing import Any, Literal

from pydantic import PositiveInt, SerializeAsAny

from maatml.plan.dataset import Dataset
from maatml.plan.distill import Distill
from maatml.plan.evaluation import THRESHOLD, Evaluation, Gates
from maatml.plan.execution import Logger, Trainer
from maatml.plan.policy import QualityPolicy
from maatml.plan.tree import Key, flatten
from maatml.settings import Name, Names, Settings
from maatml.task import Training

RunTier = Literal["production", "smoke"]


class Packaging(Settings):
    max_input_tokens: PositiveInt | None = None
    """The longest input that the export takes. It is the default of `training.max_input_tokens`."""


class ModelFile(Settings):
    """The keys of model.yml whose schema does not depend on the architecture."""

    name: Name
    version: Name = "0.1.0"
    description: str | None = None
    model_id: Name | None = None
    """Your own identifier for the model, carried into its exports."""
    task: Name | None = None
    """Your own word for what the model does, carried into its exports."""
    architecture: Name
    """classifier, regressor, causal_sft, seq2seq, or a plugin's own."""
    base_model: Name | None = None
    """A pretrained model: its name on the hub, or a folder."""
    plugins: Names = ()
    """Python files or packages, by their path from the model folder."""
    dataset: Dataset
    evaluation: Evaluation = Evaluation()
    quality_gate: QualityPolicy | None = None
    """A quality policy, a path to one, or a preset's name. It is judged together with the gates."""
    packaging: Packaging = Packaging()
    distill: Distill | None = None
    trainer: Trainer = Trainer()
    logger: Logger = Logger()


class SmokeGates(Settings):
    gates: Gates | None = None
    """These replace `evaluation.gates` and `quality_gate` for a smoke run."""


class Smoke(SmokeGates):
    training: SerializeAsAny[Training]
    """`training`, with the keys under `smoke` laid over it."""


class Plan(ModelFile):
    training: SerializeAsAny[Training]
    smoke: Smoke
    contents: dict[str, str]
    """Hashes of what the plan takes from other files: `plugins`, `prompt_spec` and `schema`."""

    def training_at(self, tier: RunTier) -> Training:
        return self.smoke.training if tier == "smoke" else self.training

    def gates_at(self, tier: RunTier) -> Gates:
        return self.smoke.gates if tier == "smoke" and self.smoke.gates is not None else self.evaluation.gates

    def policy_at(self, tier: RunTier) -> QualityPolicy | None:
        return None if tier == "smoke" and self.smoke.gates is not None else self.quality_gate

    def is_gated(self, tier: RunTier) -> bool:
        gates = self.gates_at(tier).values()
        return self.policy_at(tier) is not None or any(gate.tier == "blocking" for gate in gates)

    def values(self) -> dict[str, Any]:
        """The plan as JSON, in the shape of model.yml."""
        values = self.model_dump(mode="json")
        rehearsal = values["smoke"].pop("training")
        values["smoke"] |= {
            name: value for name, value in rehearsal.items() if value != values["training"][name]
        }
        threshold_key = self.evaluation.operating_point.threshold_key
        values["evaluation"][threshold_key] = values["evaluation"].pop(THRESHOLD)
        return values

    def leaves(self) -> dict[Key, Any]:
        return flatten(self.values())
