import json
import weakref
from functools import partial

import pytest
import torch

from maatml.engine.devices import describe_torch
from maatml.engine.prediction import predict
from maatml.errors import Refusal
from maatml.registry import Decoding, Predictions, Predictor, Task, Training


class Echo(Predictor):
    chunk_rows = 3

    def load(self, weights, device):
        self.loaded = (weights, device)

    def predict(self, rows, decoding):
        return Predictions([(row["x"], decoding.threshold, torch.is_grad_enabled()) for row in rows])


@pytest.mark.parametrize(("count", "sizes"), [(7, [3, 3, 1]), (3, [3]), (0, [])])
def test_every_row_is_answered_once_in_order(tmp_path, monkeypatch, capfd, count, sizes):
    monkeypatch.chdir(tmp_path)
    echo, chunks = Echo(Task(Training(), "y")), []
    predict(echo, tmp_path, [{"x": x} for x in range(count)], Decoding(threshold=0.5), "cpu", chunks.append)
    assert echo.loaded == (tmp_path, "cpu")
    assert [len(chunk.outputs) for chunk in chunks] == sizes
    assert [output for chunk in chunks for output in chunk.outputs] == [(x, 0.5, False) for x in range(count)]
    assert (list(tmp_path.iterdir()), *capfd.readouterr()) == ([], "", "")


def test_an_absent_device_is_refused(tmp_path):
    with pytest.raises(Refusal, match="--device cpu"):
        predict(Echo(Task(Training(), "y")), tmp_path, [], Decoding(), "cuda:99", print)


def test_the_description_of_torch_is_json():
    described = json.loads(json.dumps(describe_torch()))
    assert described["threads"] == torch.get_num_threads()
    assert len(described["gpus"]) == torch.cuda.device_count()


def test_it_gives_the_precision_that_a_caller_set(request):
    matmul = torch.backends.cuda.matmul
    request.addfinalizer(partial(setattr, matmul, "fp32_precision", matmul.fp32_precision))
    matmul.fp32_precision = "tf32"
    assert describe_torch()["determinism"]["cuda_matmul_precision"] == "tf32"


def test_nothing_keeps_a_predictor_once_it_has_answered(tmp_path):
    echo = Echo(Task(Training(), "y"))
    predict(echo, tmp_path, [{"x": 1}], Decoding(), "cpu", [].append)
    left = weakref.ref(echo)
    del echo
    assert left() is None
