import functools
import hashlib
import os
from pathlib import Path

import pytest
import weft


@pytest.fixture(autouse=True)
def _on_the_chosen_device(monkeypatch):
    """With WEFT_TEST_DEVICE=cuda, every model that names no device runs there."""
    if device := os.environ.get("WEFT_TEST_DEVICE"):
        monkeypatch.setattr(weft, "load", functools.partial(weft.load, device=device))


@pytest.fixture(autouse=True)
def _keeping_models(monkeypatch):
    """With WEFT_KEEP_MODELS=FOLDER, small models are left there, as seeds for tools/fuzz."""
    load = weft.load

    def keep_and_load(source, **options):
        if isinstance(source, bytes) and len(source) <= 32768:
            Path(folder, hashlib.sha256(source).hexdigest()).write_bytes(source)
        return load(source, **options)

    if folder := os.environ.get("WEFT_KEEP_MODELS"):
        monkeypatch.setattr(weft, "load", keep_and_load)
