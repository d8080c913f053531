import os

import pytest
import torch

from maatml.engine.products import fast_products

CPU = torch.device("cpu")


@pytest.mark.parametrize("shape", [(1, 300, 70), (97, 576, 1536), (4, 120, 64, 200)])
def test_products_keep_the_precision_of_fp32(shape):
    *rows, inner, columns = shape
    left, right = torch.randn(*rows, inner), torch.randn(*rows[:-1], inner, columns)
    exact = left.double() @ right.double()
    with fast_products(CPU):
        assert (left @ right - exact).norm() < 1e-6 * exact.norm()


@pytest.mark.parametrize("capacity", [None, "7"])
def test_the_callers_settings_come_back_after_an_error(monkeypatch, capacity):
    if capacity:
        monkeypatch.setenv("LRU_CACHE_CAPACITY", capacity)
    before = dict(os.environ), torch.backends.mkldnn.matmul.fp32_precision
    with pytest.raises(KeyError), fast_products(CPU):
        raise KeyError
    assert (dict(os.environ), torch.backends.mkldnn.matmul.fp32_precision) == before
