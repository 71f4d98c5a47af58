import pytest
import torch


@pytest.fixture(autouse=True)
def fresh_inference():
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.no_grad():
        yield
