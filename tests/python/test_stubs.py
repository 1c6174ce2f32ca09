"""Each .pyi file of the package says what its compiled module has, no more and no less."""

import importlib
from pathlib import Path

import pytest

import anymetal as am
from python.stubs import Stub

TEXTS = {path.stem: path.read_text() for path in Path(am.__file__).parent.glob("*.pyi")}


def differences(name, text):
    module = am._core.stark if name == "stark" else importlib.import_module(f"anymetal.{name}")
    return list(Stub(text).differences(module))


@pytest.mark.parametrize("name", sorted(TEXTS))
def test_the_stub_agrees_with_its_module(name):
    assert differences(name, TEXTS[name]) == []


@pytest.mark.parametrize(
    ("name", "right", "wrong", "blamed"),
    [
        ("_core", "    def fence(self) -> Fence: ...\n", "", "Device.fence"),
        ("_core", "__version__: str", "__version__: str\ndef more() -> int: ...", "more"),
        ("_core", "    def __init__(self, array: object) -> None: ...\n", "", "Untyped.__init__"),
        ("_core", "    @property\n    def used(", "    def used(", "Heap.used"),
        ("_core", "    @staticmethod\n    def link(", "    def link(self, ", "Program.link"),
        ("_core", "max_in_flight: int = 64", "max_in_flight: int = 32", "Device.new_queue"),
        ("_core", "max_in_flight: int = 64", "max_in_flight: int", "Device.new_queue"),
        ("_core", "max_in_flight: int", "most: int", "Device.new_queue"),
        ("_core", "max_in_flight: int", "*, max_in_flight: int", "Device.new_queue"),
        ("_core", "max_in_flight: int", "max_in_flight: float", "Device.new_queue"),
        ("_core", "def fence(self) -> Fence", "def fence(self) -> Event", "Device.fence"),
        ("_core", "def use(self, texture:", "def use(self, image:", "CommandBuffer.use"),
        ("_core", 'swizzle: str = "rgba"', 'swizzle: str = "bgra"', "Device.texture"),
        ("_arrays", "def tril(x: Array, k: int = 0)", "def tril(x: Array)", "tril"),
        ("_tile", "float32 = 11", "float32 = 12", "Type"),
    ],
)
def test_a_wrong_stub_is_found(name, right, wrong, blamed):
    (difference,) = differences(name, TEXTS[name].replace(right, wrong))
    assert difference.startswith(f"{blamed}: ")
