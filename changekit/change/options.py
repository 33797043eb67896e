"""How to fit a model: the parameters of ``ChangeDetector``, and the flags of the same names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from changekit.errors import InputError
from changekit.kernels import Kernel

DIRECTIONS = "darker", "brighter"


@dataclass(frozen=True, eq=False)
class Options:
    recipe: str = "default"
    criterion: str = "kcost"
    window: int | None = None
    seed: int = 0
    features: Sequence[str] | None = None
    groups: Sequence[Any] | None = None
    kernels: Sequence[Kernel] | None = None
    event: str | None = None
    direction: str | None = None
    backbone: str | None = None


def check_labels(labels: Any, label_field: str | None, unchanged: str | int | None) -> None:
    """Refuse options for reading labels when there are none to read."""
    if labels is None and (label_field, unchanged) != (None, None):
        option = "unchanged" if label_field is None else "label_field"
        raise InputError("option-needs-labels", option)
