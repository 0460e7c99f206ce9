import re
import shutil
import zlib
from dataclasses import replace

import pytest
from pages import ROOT
from scripted import serving

from hustings.llm.services import Provider, Service

LABELS = [("Explicit", "Dodging", "General"), ("Clear Reply", "Ambivalent"), ("favour", "against", "neutral")]


def plausibly(call):
    """A reply in the form that the prompt asks for, which varies with the row, the model and the temperature."""
    lot = zlib.crc32(f"{call.user} {call.model} {call.body.get('temperature')}".encode())
    if call.system.startswith("You rewrite"):
        return " ".join(reversed(re.findall(r"(?s)<(\w+)>(.*?)</\1>", call.user)[-1][1].split()))
    if flags := re.findall(r"(?m)^(.+): <yes or no>$", call.system):
        return "\n".join(f"{name}: {'yes' if lot % 3 == 0 else 'no'}" for name in flags)
    labels = next(labels for labels in LABELS if all(label in call.system for label in labels))
    label = labels[lot % len(labels)]
    return f"{'Well. ' * (lot % 50)}\nLEANING: {label}\nFINAL_LABEL: {label}"


@pytest.fixture(scope="session")
def service():
    with serving(plausibly) as server:
        yield server


@pytest.fixture
def checkout(service, tmp_path, monkeypatch):
    """Work in a folder that has the examples, where every LLM that is named is the loopback service."""
    for name in ("examples", "training"):
        shutil.copytree(ROOT / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    parse, loopback = Service.parse, Provider(service.url, None)
    monkeypatch.setattr(Service, "parse", lambda *given: replace(parse(*given), provider=loopback))
