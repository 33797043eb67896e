"""The long jobs that write files, and what is remembered of them from one sitting to the next."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from changekit import feedback
from changekit.app.check import Check, Design
from changekit.app.figures import checked_figures
from changekit.app.outputs import Outputs
from changekit.app.store import LabelStore
from changekit.errors import ChangekitError, InputError
from changekit.imagery.pair import Pair
from changekit.maps.assessment.result import Assessment
from changekit.maps.assessment.scoring import assess
from changekit.notices import Notice, notice
from changekit.reports import wording
from changekit.support.legend import CHANGED, name_key
from changekit.version import __version__

#: The pixels by which a later sitting knows the scene again.
_PIXELS = 10_000
_STRIP_ROWS = 256


class CancelledError(Exception):
    """The user stopped the job."""


class Finishing:
    """Runs one job at a time. ``changed`` is called whenever its state does."""

    def __init__(
        self, outputs: Outputs, store: LabelStore, pair: Pair, changed: Callable[[], None]
    ) -> None:
        self.outputs, self._store, self._changed = outputs, store, changed
        self._pair, self._grid = pair, pair.clipped.grid
        self._scene = _digest(pair)
        #: While a job runs: the title of its present step, and the share of that which is done.
        self.progress: tuple[str, float] | None = None
        self.error: Notice | None = None
        self.cancelled = False
        self._check: Check | None = None

    def state(self, *, trained: bool) -> dict[str, Any]:
        check, files = self.check(trained=trained), self.outputs.wanted(trained=trained)
        made = self._made(trained)
        return {
            "progress": self.progress,
            "error": self.error and self.error.text(flags=True),
            "files": list(map(str, files)),
            "foreign": list(map(str, self.foreign(trained=trained))),
            "made": made,
            "check": check and check.question(),
        }

    def foreign(self, *, trained: bool) -> list[Path]:
        """The outputs that exist, and are not just as this job left them."""
        own = self._store.contents.notes.get("stamps", ())
        files = self.outputs.wanted(trained=trained)
        return [path for path in files if path.exists() and _stamp(path) not in own]

    def check(self, *, trained: bool) -> Check | None:
        """The sample of the map that the present labels give, if one was drawn."""
        return self._check_of(self._recipe(trained))

    def outdated(self, *, trained: bool) -> Notice | None:
        """A word on the check of the written map, if later edits have given another map."""
        check = None if self.check(trained=trained) else self._check_of_written_map()
        return notice("page-check-outdated", count=check.answered) if check else None

    def follow_rename(self, check: Check, name: str, to: str) -> None:
        """Keep a check through the renaming of a class, unless that renumbers the map's classes."""
        classes = [to if one == name else one for one in check.classes]
        in_order = sorted(classes[1:], key=lambda one: (name_key(one) != CHANGED, name_key(one)))
        if self._store.contents.classes.numbered or classes[1:] == in_order:
            check.rename(classes)
            self._note_check(self._recipe(trained=True), check)

    def answer(self, point: int, name: str | None, *, trained: bool) -> None:
        with self._store.lock:
            check = self.check(trained=trained)
            if self.progress or not check:
                raise InputError("page-check-changed")
            check.answer(point, name)
        self._changed()

    def run(self, *, trained: bool, design: Design | None) -> None:
        """Write the outputs, or given a ``design``, make sure of a map and add to its check."""
        token = feedback.progress_display.set(self._show)
        try:
            made, check = self._made(trained), self.check(trained=trained)
            # Answers are about the very map that they were drawn from, so that one stays.
            if check and (design or check.answered):
                keeps_map = bool(made)
            else:  # another version may map the same labels otherwise than the page shows
                keeps_map = bool(design and made and made.get("version") == __version__)
            if not keeps_map:
                self._write(trained)
            if design:
                self._draw(trained, design)
            elif check and check.answered:
                self._conclude(trained, is_new_map=not keeps_map)
        except CancelledError:
            self.error = notice("page-cancelled")
        except ChangekitError as error:
            self.error = error.notice
        finally:
            feedback.progress_display.reset(token)
            self.progress = None
            self._changed()

    def _write(self, trained: bool) -> None:
        """Make the map. One that has a check is kept, unless the check holds for the new one."""
        with self._store.frozen():
            recipe, earlier = self._recipe(trained), self._check_of_written_map()
            check, kept = self.check(trained=trained), []
            with self.outputs.writing(trained=trained) as (found, draft):
                is_same = earlier and check and earlier.path == check.path
                if earlier and not (is_same and check and self._assess(draft, check)[0]):
                    kept = self.outputs.keep(earlier.path)
        unit, sizes = ("ha", found.hectares) if found.hectares else ("pixels", found.pixels)
        made = {
            "recipe": recipe,
            "version": __version__,
            "commands": self.outputs.commands(trained=trained),
            "sizes": [(name, wording.size(size, unit)) for name, size in sizes.items()],
            "kept": list(map(str, kept)),
        }
        self._note_outputs(made | checked_figures(None, []), trained)

    def _conclude(self, trained: bool, *, is_new_map: bool) -> None:
        """Put the check's figures in the report."""
        made, check = self._made(trained), self.check(trained=trained)
        if not (made and check):
            raise InputError("page-check-changed")
        result, doubts = self._assess(self.outputs.files.map, check)
        answers = check.path if result else None
        self.outputs.write_report(self._pair, answers)
        news = {
            "commands": self.outputs.commands(trained=trained, check=answers),
            "kept": made["kept"] if is_new_map else [],
        }
        self._note_outputs(made | news | checked_figures(result, doubts), trained)

    def _assess(self, map: Path, check: Check) -> tuple[Assessment | None, list[Notice]]:
        """The figures, if the answers give intervals for this map, and the doubts about them."""
        if not check.sufficient:
            return None, []
        with feedback.collect_warnings() as doubts:
            try:
                result = assess(map, check.path, **self.outputs.zones)
            except InputError as refusal:
                return None, [refusal.notice]
        return result if result.areas else None, doubts

    def _draw(self, trained: bool, design: Design) -> None:
        made, check = self._made(trained), self.check(trained=trained)
        if not made:
            raise InputError("page-check-changed")
        if check:
            check.extend(self.outputs.files.map, design)
        else:
            classes = [name for name, _ in made["sizes"]]
            check = Check.draw(self.outputs.files.map, design, self._grid, classes)
            self._note_check(made["recipe"], check)

    def _note_outputs(self, made: dict[str, Any], trained: bool) -> None:
        # A run with no labels writes no model, so an earlier one stays this job's own.
        stamps = [] if trained else self._store.contents.notes.get("stamps", [])
        written = self.outputs.wanted(trained=trained)
        self._store.note(made=made, stamps=stamps + list(map(_stamp, written)))

    def _note_check(self, recipe: str, check: Check) -> None:
        checks = self._store.contents.notes.get("checks", {})
        self._store.note(
            checks=checks | {recipe: {"file": check.path.name, "classes": check.classes}}
        )

    def _check_of(self, recipe: str) -> Check | None:
        with self._store.lock:
            noted = self._store.contents.notes.get("checks", {}).get(recipe)
            path = noted and self.outputs.files.map.with_name(noted["file"])
            if not (path and path.exists()):
                return None
            kept = self._check
            if not (kept and kept.path == path and kept.classes == noted["classes"]):
                self._check = Check(path, self._grid, noted["classes"])
            return self._check

    def _check_of_written_map(self) -> Check | None:
        """That of the map on disk, if it has any answer."""
        made = self._store.contents.notes.get("made")
        check = self._check_of(made["recipe"]) if made and self.outputs.files.map.exists() else None
        return check if check and check.answered else None

    def _made(self, trained: bool) -> dict[str, Any] | None:
        """The record of the outputs, if they are those of the present inputs and options."""
        made, files = self._store.contents.notes.get("made"), self.outputs.wanted(trained=trained)
        there = all(path.exists() for path in files) and not self.foreign(trained=trained)
        return made if there and made and made["recipe"] == self._recipe(trained) else None

    def _recipe(self, trained: bool) -> str:
        """The same whenever the images, the options and the labels are."""
        command = ascii(self.outputs.mapping_command(trained=trained)).encode()
        return f"{zlib.crc32(command, self._scene)}-{self._store.contents.digest if trained else 0}"

    @contextmanager
    def _show(self, title: str, total: int) -> Iterator[feedback.Advance]:
        done = 0

        def advance(steps: int) -> None:
            nonlocal done
            if self.cancelled:
                raise CancelledError
            done += steps
            if (now := (title, round(done / max(total, 1), 2))) != self.progress:
                self.progress = now
                self._changed()

        advance(0)
        yield advance


def _digest(pair: Pair) -> int:
    """Differs when an image, a mask or the area is edited, but not when a file is merely copied."""
    grid = pair.clipped.grid
    digest = zlib.crc32(repr((grid.shape, grid.transform[:6])).encode())
    for date in pair.sample().pixels(_PIXELS):
        digest = zlib.crc32(date.tobytes(), digest)
    if area := pair.area:
        for strip in area.window.tiles(_STRIP_ROWS, grid.shape[1]):
            digest = zlib.crc32(area.region.burn(strip).tobytes(), digest)
    return digest


def _stamp(path: Path) -> str:
    return f"{path.name} {path.stat().st_size} {path.stat().st_mtime_ns}"
