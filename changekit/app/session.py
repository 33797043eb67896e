"""One sitting at the labelling page: the parts of its job, and its long work.

Requests only edit and read. The thread that calls `work` surveys the scene and writes the outputs.
"""

import math
import queue
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from changekit import feedback
from changekit.app.check import Design
from changekit.app.finishing import Finishing
from changekit.app.guide import Guide
from changekit.app.live import LiveMap
from changekit.app.news import News
from changekit.app.outputs import FOR_THE_MAP, Outputs
from changekit.app.pictures import Pictures
from changekit.app.pyramid import BLOCK
from changekit.app.refitting import Refitter
from changekit.app.store import LabelStore, Undo
from changekit.engine.cache import keeping
from changekit.errors import ChangekitError, InputError
from changekit.imagery.blocks import is_as_stored
from changekit.jobs.arguments import Setup
from changekit.jobs.delivery import unit_of
from changekit.jobs.facts import dates_of
from changekit.jobs.report import ReportOptions
from changekit.support.legend import CHANGED

_LOOK_AT_FILE = 1  # seconds between looks at whether another program has saved the labels


class Session:
    def __init__(self, before: str, after: str, output: str | None = None, **options: Any) -> None:
        """``options`` are those of `detect`. Its ``labels`` are the one GeoPackage to edit."""
        path = Path(options["labels"])
        if path.suffix.lower() != ".gpkg":
            raise InputError("page-labels-format", path)
        map_path = Path(output) if output else path.with_name(f"{path.stem}-change.tif")
        if options.keys() & {"catalogue", "collection"}:
            from changekit.jobs.catalogue import saved_dates

            before, after = saved_dates(before, after, map_path, options)
            options = {k: v for k, v in options.items() if k not in ("catalogue", "collection")}
        outputs = Outputs(before, after, map_path, options)
        outputs.protect([before, after, path, options.get("zones")])
        setup = Setup(**{name: options[name] for name in options if name not in FOR_THE_MAP})
        with feedback.collect_warnings() as self.doubts:
            pair = setup.open(before, after, outputs=outputs.files, overwrite=True)
        #: As the page shows it. Fits see the scene round an area of interest too.
        self.pair = pair.clipped
        grid = self.pair.grid
        self.dates = dates_of(pair, options.get("dates"))
        # What Finish would refuse is refused now, before the labelling.
        unit_of(grid, options)
        self.zones = ReportOptions(outputs.files.report, **outputs.of_report).on(grid).zones
        with feedback.collect_warnings() as self.doubts_of_guess:
            self.live = LiveMap(pair, setup)
        guess = self.live.guess
        self.pictures = Pictures(pair, self.live.guess_rule)
        self.store = LabelStore(
            path,
            grid,
            field=options.get("label_field"),
            unchanged=options.get("unchanged"),
            first_kind=guess.names[1] if guess and setup.options.event else CHANGED,
        )
        self.news, self.guide = News(), Guide(self.live, self.store)
        self.refitter = Refitter(self.live, self.store, self.news)
        self.finishing = Finishing(outputs, self.store, pair, self.news.announce)
        #: The share of the survey that is done.
        self.surveyed = 0.0
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()

    def rename_class(self, name: str, to: str) -> Undo:
        """Rename a class in the labels, and in the check of their map."""
        self.news.wait_for(lambda: not self.refitter.busy)
        trained = self.refitter.fit.trained
        with self.store.lock:
            check = self.finishing.check(trained=trained)
            undo = self.store.rename_class(name, to)
            if check and trained:
                self.finishing.follow_rename(check, name, undo["name"])
        return undo

    def finish(self, *, design: Design | None, replace: bool) -> None:
        """Start `Finishing.run`. ``replace`` is the user's word that others' files may go."""
        self.news.wait_for(lambda: not self.refitter.busy)
        trained, finishing = self.refitter.fit.trained, self.finishing
        with self.store.lock:
            if finishing.progress:
                raise InputError("page-writing")
            if self.refitter.fault:
                raise InputError(self.refitter.fault)
            foreign = finishing.foreign(trained=trained)
            if foreign and not replace:
                raise InputError("page-output-exists", foreign[0])
            finishing.progress, finishing.error, finishing.cancelled = ("Starting", 0), None, False
        self._jobs.put(self.live.features.forget)  # to make room
        self._jobs.put(lambda: finishing.run(trained=trained, design=design))
        self.news.announce()

    def work(self) -> None:
        """Survey the scene, and do the jobs that come, until `close`."""
        self.refitter.start()
        survey = self.live.survey(self.pictures.pyramid, labelled=self.store.contents.trainable)
        try:
            # The survey goes row by row, and comes back to the cells above and below.
            with keeping(self._room(3.2, self.pair.grid.shape[1])):
                while self.surveyed < 1 and not self.news.closed:
                    self._do_a_job(partial(self._go_on, survey), wait=0)
            with keeping(self._room(3.2, 6 * BLOCK)):  # enough for a view
                while not self.news.closed:
                    self._do_a_job(self._look_at_file, wait=_LOOK_AT_FILE)
        finally:
            self.close()
            survey.close()
            self.refitter.join()

    def close(self) -> None:
        self.finishing.cancelled = True
        self.news.close()
        self._jobs.put(lambda: None)

    def _do_a_job(self, otherwise: Callable[[], None], wait: float) -> None:
        try:
            job = self._jobs.get(timeout=wait)
        except queue.Empty:
            job = otherwise
        job()

    def _room(self, blocks_down: float, width: int) -> float:
        """The bytes that so much of both dates takes in the cache of decoded pixels."""
        dates = self.pair.images
        if not all(map(is_as_stored, dates)):
            return math.inf
        blocks = ((d.count * d.itemsize, *d.block_shape) for d in dates)
        return blocks_down * sum(size * max(h, BLOCK) * max(w, width) for size, h, w in blocks)

    def _go_on(self, survey: Iterator[float]) -> None:
        earlier, self.surveyed = self.surveyed, next(survey)
        if self.surveyed in (0.5, 1):  # a pass has ended, so a map can be measured
            self.refitter.request()
        elif int(20 * earlier) < int(20 * self.surveyed):
            self.news.announce()

    def _look_at_file(self) -> None:
        with suppress(ChangekitError):  # the next edit will say what is wrong
            self.store.refresh()
        if not self.refitter.busy and self.store.contents.digest != self.refitter.digest:
            self.refitter.request()
