"""The thread that keeps the map up with the labels, so that no edit waits for a model."""

import ctypes
import itertools
import sys
import threading
from collections import Counter
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace

import numpy as np

from changekit import feedback
from changekit.app.live import Fit, LiveMap
from changekit.app.news import News
from changekit.app.rounds import Advice, Rounds
from changekit.app.store import Contents, LabelStore
from changekit.change.model import ChangeModel
from changekit.change.training_set import TOO_FEW_CLASSES, TrainingSet
from changekit.errors import ChangekitError
from changekit.imagery.sampling import evenly
from changekit.notices import Notice, notice
from changekit.support.runs import allocate

_DRAFT_PIXELS = 600
#: For so long the cores are left to the page, to draw a map, before work that can wait.
_DRAWING_SECONDS = 0.4


class _OvertakenError(Exception):
    """A later edit has made this model needless."""


class Refitter(threading.Thread):
    def __init__(self, live: LiveMap, store: LabelStore, news: News) -> None:
        super().__init__(daemon=True)
        self._live, self._store, self._news = live, store, news
        #: The latest map, and a number that changes with it.
        self.fit, self.version = Fit(None, store.contents.classes), 0
        #: The digest of the labels behind it, the warnings about them, and why they were refused.
        self.digest: int | None = None
        self.remarks: list[Notice] = []
        self.fault: Notice | None = None
        self.advice, self._rounds = Advice(), Rounds(self._fit_of)
        self._requests = itertools.count(2)
        self._wanted, self._doing, self._done = 1, 0, 0
        #: Whether the page has a map of the labels at hand, so that an edit may stop the work.
        self._can_give_way = False

    @property
    def busy(self) -> bool:
        return self._done != self._wanted

    def request(self) -> None:
        """Ask for a new map. The edits that come while one is fitted share the next."""
        self._wanted = next(self._requests)
        self._news.announce()

    def run(self) -> None:
        feedback.progress_display.set(self._interruptions)
        while self._news.wait_for(lambda: self.busy):
            self._doing, self._can_give_way = self._wanted, False
            with suppress(_OvertakenError):
                self._advise(self._refit())

    def _refit(self) -> Contents:
        """Bring the map up to date, and return the labels that it is of."""
        old, contents = self.fit, self._store.contents
        model = old.model
        if contents.digest != self.digest:
            contents, model = self._train()
        if model is not old.model or contents.classes != old.classes or old.whole is None:
            self._show(model, contents)
        self.digest, self._done = contents.digest, self._doing
        self._news.announce()
        return contents

    def _advise(self, contents: Contents) -> None:
        self._can_give_way = True
        try:
            self.advice = self._rounds.advise(contents, self.fit)
        except _OvertakenError:
            raise
        except Exception:  # whatever it is, the labelling goes on
            feedback.logger.exception(notice("page-advice-failed"))
            self.advice = Advice(contents.digest)
        self._news.announce()

    def _train(self) -> tuple[Contents, ChangeModel | None]:
        """The labels as they are now, and their model or else the label-free one."""
        live, model, fault = self._live, self._live.guess, None
        with feedback.collect_warnings() as remarks:
            try:
                with self._store.lock:
                    contents = self._store.contents
                    labels = live.read_labels() if contents.trainable else None
                if labels:
                    labelled = live.training_set(labels)
                    if len(labelled.classes) > 1.5 * _DRAFT_PIXELS:
                        self._show_draft(labelled, contents)
                        _return_freed_memory()
                    model = live.train(labelled)
            except _OvertakenError:
                raise
            except ChangekitError as error:
                fault = error.notice
            except Exception as error:  # whatever it is, the labelling goes on
                fault = notice("page-fit-failed", cause=repr(error))
                feedback.logger.exception(fault)
        # The class that --unchanged names may simply have no label yet.
        if fault and fault.code in (*TOO_FEW_CLASSES, "labels-no-such-unchanged"):
            fault = None
        self.remarks, self.fault = remarks, fault
        return contents, model

    def _show(self, model: ChangeModel | None, contents: Contents) -> None:
        self.fit = self._live.apply(model, contents.classes)
        self.version += 1

    def _show_draft(self, labelled: TrainingSet, contents: Contents) -> None:
        """Training is quadratic, so a map from some of the pixels comes well before the whole."""
        self._show(self._live.train(_thinned(labelled)), contents)
        self.digest, self._can_give_way = None, True
        self._news.announce()
        self._let_the_page_draw()

    def _fit_of(self, contents: Contents) -> Fit:
        """The map that the page would show if these were all the labels."""
        live, model = self._live, self._live.guess
        if contents.trainable:
            self._let_the_page_draw()
            with suppress(ChangekitError):
                model = live.train(live.training_set(live.read_labels(contents.features)))
        fit = live.apply(model, contents.classes)
        if model and fit.whole is None:  # the end of the survey will ask again
            raise _OvertakenError
        return fit

    def _let_the_page_draw(self) -> None:
        self._news.wait_for(lambda: self._wanted != self._doing, _DRAWING_SECONDS)
        self._give_way()

    def _give_way(self, steps: int = 0) -> None:
        if self._news.closed or (self._can_give_way and self._wanted != self._doing):
            raise _OvertakenError

    def _interruptions(self, title: str, total: int) -> AbstractContextManager[feedback.Advance]:
        return nullcontext(self._give_way)


def _return_freed_memory() -> None:
    """glibc keeps the holes that decoded blocks have left, where no training matrix fits."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _thinned(labelled: TrainingSet) -> TrainingSet:
    """Some pixels of each class, evenly spaced, which stand for all of its own."""
    counts = Counter(labelled.classes.tolist())
    quotas = allocate(_DRAFT_PIXELS, counts, least=_DRAFT_PIXELS // (2 * len(counts)))
    own = (evenly(np.flatnonzero(labelled.classes == c).tolist(), quotas[c]) for c in counts)
    kept = labelled.take(np.sort(np.concatenate(list(own))))
    factors = [counts[code] / quotas[code] for code in kept.classes.tolist()]
    return replace(kept, weights=kept.weights * factors)
