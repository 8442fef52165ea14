import functools
import os

import pytest
import weft


@pytest.fixture(autouse=True)
def _on_the_chosen_device(monkeypatch):
    """With WEFT_TEST_DEVICE=cuda, every model that names no device runs there."""
    if device := os.environ.get("WEFT_TEST_DEVICE"):
        monkeypatch.setattr(weft, "load", functools.partial(weft.load, device=device))
