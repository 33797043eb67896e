"""Many maps against their references, as one."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from changekit.feedback import listed, warn
from changekit.jobs.batch.listing import files_in, match, read_table
from changekit.jobs.batch.walking import each_pair
from changekit.notices import Notice
from changekit.support.files import PathLike
from changekit.support.legend import CHANGED, UNCHANGED, name_key

if TYPE_CHECKING:
    from changekit.maps.assessment.result import Assessment

_EACH_PAIRS_OWN = "labels-255-is-change", "reference-covers-map"


@dataclass(frozen=True, eq=False)
class BatchAssessment:
    """What ``batch.assess`` found.

    Attributes:
        pooled: The figures of all pairs' pixels together.
        pairs: Those of each pair, by name, from the largest share of wrong pixels down.
        failed: Why each of the other pairs could not be assessed.
        causes: Each kind of failure once, with the pairs that it stopped.
    """

    pooled: "Assessment"
    pairs: "dict[str, Assessment]"
    failed: dict[str, str]
    causes: tuple[Notice, ...] = field(default=(), repr=False)

    def to_dict(self) -> dict[str, Any]:
        """The pooled figures as in ``Assessment.to_dict``, with ``pairs`` and ``failed``."""
        pairs = [{"name": name} | own.to_dict() for name, own in self.pairs.items()]
        return self.pooled.to_dict() | {"pairs": pairs, "failed": self.failed}


def assess(
    maps: PathLike,
    references: PathLike,
    *,
    label_field: str | None = None,
    unchanged: str | int | None = None,
    label_255: str | None = None,
) -> BatchAssessment:
    """Compare each map with the reference of its name, and pool their pixels.

    Args:
        maps: The folder of maps.
        references: The folder of references, or the CSV whose labels column names them.
        label_field: The field of the references that holds the class.
        unchanged: The class of the references that means no change.
        label_255: What 255 means in rasters that do not declare it as nodata: ``"change"`` or
            ``"ignore"``. By default the whole set tells.
    """
    from changekit.jobs.batch.conventions import with_one_255
    from changekit.maps.assessment import scoring

    if Path(references).is_dir():
        truths = files_in(references)
    else:
        truths = {name: row["labels"] for name, row in read_table(references, ["labels"]).items()}
    places = {"map": maps, "reference": references}
    listing = match({"map": files_in(maps), "reference": truths}, places)
    listing = with_one_255(listing, "reference", label_255)

    def score(name: str) -> "Assessment":
        return scoring.assess(**listing[name], label_field=label_field, unchanged=unchanged)

    outcomes = each_pair(score, listing, "Assessing pairs", unsaid=_EACH_PAIRS_OWN)
    pairs, failed, causes = outcomes.require_results()
    if failed:
        warn("pairs-not-assessed", listed(failed), count=len(failed), total=len(listing))
    worst_first = dict(sorted(pairs.items(), key=lambda item: item[1].accuracy))
    return BatchAssessment(_pooled(list(pairs.values())), worst_first, failed, causes)


def _pooled(results: "list[Assessment]") -> "Assessment":
    """Classes are joined by name. If any pair says only "changed", all kinds count as one."""
    from changekit.maps.assessment.confusion import Confusion
    from changekit.maps.assessment.scoring import assessment_of

    names = {UNCHANGED: UNCHANGED} | {
        name_key(name): name for own in results for code, name in own.classes.items() if code
    }
    merged = CHANGED in names
    names = {UNCHANGED: UNCHANGED, CHANGED: CHANGED} if merged else names
    places, counts = {key: at for at, key in enumerate(names)}, np.zeros((len(names),) * 2, int)
    for own in results:
        at = [code and (1 if merged else places[name_key(n)]) for code, n in own.classes.items()]
        np.add.at(counts, np.ix_(at, at), own.confusion)
    return assessment_of(Confusion(tuple(places.values()), counts), dict(enumerate(names.values())))
