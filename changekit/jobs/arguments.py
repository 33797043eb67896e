"""From the arguments of a job to its images, its model and its map."""

import copy
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from changekit.change.calibration import check_threshold
from changekit.change.details import Details
from changekit.change.fitting import fit_model
from changekit.change.mapping import ChangeMap, Map
from changekit.change.model import ChangeModel
from changekit.change.options import Options, check_labels
from changekit.change.recipes import recipe_for
from changekit.errors import InputError, ModelError
from changekit.feedback import tell
from changekit.imagery.pair import Pair
from changekit.io.dataset import files_behind
from changekit.io.opening import open_dates
from changekit.io.request import Reading
from changekit.storage import read_model
from changekit.support.files import PathLike, check_outputs

if TYPE_CHECKING:
    from changekit.change.detector import ChangeDetector
    from changekit.jobs.catalogue import Selection


def given(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """What the caller gave, from the ``locals()`` of a public function that has just begun."""
    reading = arguments.get("reading", {})
    if unknown := reading.keys() - Reading.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    named = {**arguments, **reading, "reading": None, "self": None}
    return {name: value for name, value in named.items() if value is not None}


def _require_two_images(pair: Pair) -> None:
    """One file may hold both dates, so the values must be the same too."""
    same_files = pair.before.files and set(pair.before.files) == set(pair.after.files)
    if same_files and all(np.array_equal(*tile, equal_nan=True) for tile in pair.sample()):
        raise InputError("image-with-itself", pair.before.name)


class Setup:
    """How to read a pair, and fit or apply a model to it. A slip is refused at once.

    The keywords are those of `detect`. Each default is that of the function which uses it.
    """

    def __init__(
        self,
        labels: Any = None,
        model: "ChangeDetector | PathLike | None" = None,
        label_field: str | None = None,
        unchanged: str | int | None = None,
        **keywords: Any,
    ) -> None:
        check_labels(labels, label_field, unchanged)
        check_threshold(keywords.get("threshold"))
        self.labels = {"labels": labels, "label_field": label_field, "unchanged": unchanged}
        self.keywords, self._given = keywords, model
        self.reading = self._picked(Reading.__annotations__)
        chosen = self._picked(field.name for field in fields(Options))
        parameters, trained = ({}, None) if model is None else self._open_model(model)
        self.trained: Any = trained
        if self.trained and labels is not None:
            raise InputError("labels-and-model")
        if model is not None and (fixed := chosen.keys() - {"seed"}):
            raise InputError("fixed-by-model", min(fixed))
        self.options = Options(**{**chosen, **parameters})
        if not self.trained:
            recipe_for(self.options, labelled=labels is not None)
        self.details = Details.of(getattr(self.options, "event", None), keywords)
        if self.details.from_to and labels is not None:
            raise InputError("from-to-with", "labels")

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Self:
        """From the ``locals()`` of a public function."""
        return cls(**given(arguments))

    @cached_property
    def selections(self) -> "list[Selection]":
        """The Items of a catalogue for each source that is given as a period."""
        if not any(map(self.keywords.get, ("catalogue", "collection", "dry_run"))):
            for source in map(self.keywords.get, ("before", "after", "images")):
                _refuse_days(source[0] if isinstance(source, tuple) and source else source)
            return []
        from changekit.jobs.catalogue import select  # its client is slow to import

        return select(
            {"event": getattr(self.trained, "event", None) or self.options.event} | self.keywords
        )

    def open(self, *sources: Any, outputs: Iterable[Any] = (), overwrite: bool = False) -> Any:
        """The images, once it is sure that these outputs may be written."""
        labels = self.labels["labels"]
        inputs = [sources, labels, files_behind(labels), self._given]
        check_outputs(outputs, overwrite=overwrite, inputs=inputs)
        images = self._open_images(*sources)
        check_outputs(outputs, overwrite=overwrite, inputs=images.files)
        return images

    def model(self, pair: Any) -> ChangeModel:
        _require_two_images(pair)
        return self.trained or fit_model(pair, self.options, **self.labels)

    def map(self, images: Any) -> Map:
        with_score, settings = "score" in self.keywords, ("threshold", "exact", "chunk_size")
        found = ChangeMap(
            self.model(images),
            images,
            with_score=with_score,
            details=self.details,
            **self._picked(settings),
        )
        if with_score:
            tell("score-threshold", found.rasters["score"].attrs["threshold"])
        return found

    def detector(self, model: ChangeModel) -> "ChangeDetector":
        from changekit.change.detector import ChangeDetector  # scikit-learn is slow to import

        detector: Any = self._given
        if not hasattr(detector, "fit"):
            detector = ChangeDetector(**vars(self.options))
        elif not self.trained:  # or the caller's own would carry this pair's fit to the next
            detector = copy.copy(detector)
        detector.model_ = model
        return detector

    def _picked(self, names: Iterable[str]) -> dict[str, Any]:
        return {name: self.keywords[name] for name in names if name in self.keywords}

    def _open_images(self, *sources: Any) -> Any:
        before, after = sources
        reading = self.reading | (self.trained.trained_on.reading if self.trained else {})
        return open_dates(before, after, codes=self.details.from_to, **reading)

    def _open_model(self, model: Any) -> tuple[Mapping[str, Any], Any]:
        """The parameters of a detector or its file, and what it has learnt."""
        if isinstance(model, str | os.PathLike):
            _, parameters, trained = read_model(model)
            if isinstance(trained, ChangeModel):
                return parameters, trained
        elif hasattr(model, "predict_score"):
            parameters = {field.name: getattr(model, field.name) for field in fields(Options)}
            return parameters, getattr(model, "model_", None)
        raise ModelError("not-a-change-model", str(model))


def _refuse_days(source: Any) -> None:
    is_days = isinstance(source, str) and re.fullmatch(r"\d{4}[-/\d]*", source)
    if is_days and not Path(source).exists():
        raise InputError("date-needs-catalogue", source)
