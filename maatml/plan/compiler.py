"""Compiling a model folder: compose, validate, cross-check, and refuse every problem at once."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TypeVar

from maatml.digests import digest_value
from maatml.errors import Problem, Refusal, refuse, suggest
from maatml.plan.assets import read_output_schema, read_prompt
from maatml.plan.checks import metric_problems, threshold_problems
from maatml.plan.compiled import MODEL_FILE, Compiled
from maatml.plan.composition import compose
from maatml.plan.documents import Drafts
from maatml.plan.evaluation import THRESHOLD, Evaluation
from maatml.plan.overrides import parse_override
from maatml.plan.plugins import digest_plugins, load_plugins
from maatml.plan.policy_files import QUALITY_GATE, with_file_read
from maatml.plan.schema import ModelFile, Plan, Smoke, SmokeGates
from maatml.plan.tree import DEFAULT, Key, Node, differing_keys
from maatml.plan.validation import salvaged
from maatml.plan.wiring import wire
from maatml.registry import FOLDER_PACKAGE, Registry
from maatml.task import Training

T = TypeVar("T")

SMOKE_STEPS = 30


def compile_plan(
    folder: Path | str, overrides: Sequence[str] = (), *, drafts: Drafts | None = None
) -> Compiled:
    folder = model_folder(Path(folder))
    parsed = [parse_override(override) for override in overrides]
    composition = compose(folder / MODEL_FILE, parsed, drafts)
    compiled = _Compilation(folder, composition.tree).run()

    overridden = [override.key for override in parsed if override not in composition.groups]
    if composition.groups:
        # A group's option may set any key, so what it overrides shows only against the plan without it.
        values = [override.text for override in parsed if override not in composition.groups]
        overridden += differing_keys(compile_plan(folder, values, drafts=drafts).leaves, compiled.leaves)
    return replace(compiled, overrides=tuple(overrides), overridden=tuple(overridden))


def model_folder(path: Path) -> Path:
    folder = path.parent if path.name == MODEL_FILE else path
    if not (folder / MODEL_FILE).is_file():
        fix = "Name a model folder, or make one with `maatml init`."
        if (folder / "model.yaml").is_file():
            fix = f"Rename model.yaml to {MODEL_FILE}."
        raise refuse(f"there is no {MODEL_FILE} here", file=folder, fix=fix)
    return folder.resolve()


class _Compilation:
    def __init__(self, folder: Path, tree: Node) -> None:
        self.folder = folder
        self.problems: list[Problem] = []
        self.tree = self._with_policy_read(self._with_threshold_named(tree))

    def run(self) -> Compiled:
        compiled = self._compile()
        if self.problems or compiled is None:
            in_order = sorted(dict.fromkeys(self.problems), key=lambda it: (str(it.file), it.line or 0))
            raise Refusal(*in_order)
        return compiled

    def _compile(self) -> Compiled | None:
        tree, problems = self.tree, self.problems
        model = salvaged(ModelFile, tree.without("training").without("smoke"), problems, like=Plan)
        registry = self._registry(model) if model else None
        wiring = wire(model, registry, tree, problems) if model and registry else None
        if model is None or wiring is None:
            return None
        dataset, architecture = model.dataset, wiring.architecture
        prompt = self._read(
            "prompt_spec", dataset.prompt_spec, lambda it: read_prompt(it, dataset.user_placeholder)
        )
        schema = self._read("schema", dataset.output_schema, read_output_schema)
        code = digest_plugins([self.folder / path for path in model.plugins]) if model.plugins else None
        digests = {
            "plugins": code,
            "architecture": code if architecture.learner.__module__.startswith(FOLDER_PACKAGE) else None,
            "prompt_spec": digest_value(asdict(prompt)) if prompt else None,
            "schema": digest_value(schema) if schema else None,
        }
        if (tiers := self._training(architecture.training)) is None:
            return None
        contents = {name: digest for name, digest in digests.items() if digest}
        plan = Plan.model_construct(**dict(model), training=tiers[0], smoke=tiers[1], contents=contents)
        problems += metric_problems(plan, wiring.metrics(), tree)
        problems += threshold_problems(plan, architecture.kind, tree)
        return Compiled(self.folder, plan, tree, wiring, prompt, schema)

    def _registry(self, model: ModelFile) -> Registry | None:
        paths = [self.folder / path for path in model.plugins]
        try:
            for path, name in zip(paths, model.plugins, strict=True):
                if not path.exists() or self.folder.is_relative_to(path.resolve()):
                    fix = "Name a Python file or a package by its path from the model folder."
                    raise Refusal(self._problem(("plugins",), f"there is no plugin at '{name}'", fix))
            return load_plugins(paths)
        except Refusal as refusal:
            self.problems += refusal.problems
            return None

    def _training(self, schema: type[Training]) -> tuple[Training, Smoke] | None:
        production, overlay = self._section("training"), self._section("smoke")
        limit = self.tree.get("packaging", "max_input_tokens")
        if limit and limit.value and "max_input_tokens" in schema.model_fields:
            production = limit.under(["max_input_tokens"]).merged(production)
        known = len(self.problems)
        training = salvaged(schema, production, self.problems, ("training",))
        if len(self.problems) > known:
            production = Node({}, production.origin)  # Or each fault would be told again under `smoke`.

        gates = Node({"gates": overlay.get("gates") or Node(None, DEFAULT)}, overlay.origin)
        smoke_gates = salvaged(SmokeGates, gates, self.problems, ("smoke",))
        if not (overlay.get("epochs") or overlay.get("max_steps")):
            steps = min(SMOKE_STEPS, (training and training.max_steps) or SMOKE_STEPS)
            overlay = Node(str(steps), DEFAULT).under(["max_steps"]).merged(overlay)
        laid_over = production.without("max_steps").merged(overlay.without("gates"))
        rehearsal = salvaged(schema, laid_over, self.problems, ("smoke",))
        if training is None or rehearsal is None or smoke_gates is None:
            return None
        return training, Smoke.model_construct(gates=smoke_gates.gates, training=rehearsal)

    def _section(self, name: str) -> Node:
        node = self.tree.get(name)
        return node if node and node.value is not None else Node({}, self.tree.origin)

    def _read(self, key: str, name: str | None, read: Callable[[Path], T]) -> T | None:
        try:
            if name and not (self.folder / name).is_file():
                raise Refusal(self._problem(("dataset", key), f"there is no file '{name}'"))
            return read(self.folder / name) if name else None
        except Refusal as refusal:
            self.problems += refusal.problems
            return None

    def _with_policy_read(self, tree: Node) -> Node:
        try:
            return with_file_read(tree, QUALITY_GATE, [self.folder])
        except Refusal as refusal:
            self.problems += refusal.problems
            return tree.without(QUALITY_GATE)

    def _with_threshold_named(self, tree: Node) -> Node:
        """The tree with its threshold under the schema's own key, whatever `threshold_key` calls it."""
        named = tree.get("evaluation", "operating_point", "threshold_key")
        if not (named and isinstance(name := named.value, str)) or name == THRESHOLD:
            return tree
        if name in Evaluation.model_fields:
            self.problems.append(named.origin.problem(f"evaluation.{name} already means something else"))
            return tree
        section = tree.children["evaluation"].children
        for key in section.keys() - (Evaluation.model_fields.keys() - {THRESHOLD}) - {name}:
            fix = suggest(key, {*Evaluation.model_fields, name} - {THRESHOLD})
            self.problems.append(section[key].origin.problem(f"unknown key 'evaluation.{key}'", fix))
            tree = tree.without("evaluation", key)
        if name not in section:
            return tree
        return tree.without("evaluation", name).merged(section[name].under(("evaluation", THRESHOLD)))

    def _problem(self, key: Key, message: str, fix: str | None = None) -> Problem:
        return self.tree.nearest(key).origin.problem(message, fix)
