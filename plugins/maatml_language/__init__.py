"""`causal_sft` and `seq2seq`: pretrained language models, fine-tuned to write the target."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from maatml.registry import Row, Task, register_architecture, register_predictor
from maatml_language.predictor import CausalPredictor, Seq2SeqPredictor
from maatml_language.settings import CausalTraining, Seq2SeqTraining, require_hf

if TYPE_CHECKING:
    from maatml.engine.learner import Learner

register_predictor("causal_sft")(CausalPredictor)
register_predictor("seq2seq")(Seq2SeqPredictor)


@register_architecture("causal_sft", training=CausalTraining)
def causal_sft(task: Task[CausalTraining], rows: Sequence[Row]) -> "Learner":
    require_hf()
    from maatml_language.causal import CausalLearner

    return CausalLearner(task, rows)


@register_architecture("seq2seq", training=Seq2SeqTraining)
def seq2seq(task: Task[Seq2SeqTraining], rows: Sequence[Row]) -> "Learner":
    require_hf()
    from maatml_language.seq2seq import Seq2SeqLearner

    return Seq2SeqLearner(task, rows)
