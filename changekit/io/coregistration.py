"""Check that the dates line up, or move AFTER until they do."""

from changekit.feedback import tell, warn
from changekit.imagery.pair import Pair
from changekit.imagery.registration import NOTICEABLE, glance, match_patches, search_shift
from changekit.io.warp import translated
from changekit.notices import notice


def registered(pair: Pair, *, correct: bool) -> Pair:
    if correct:
        return _corrected(pair)
    first = glance(pair.sample())
    if first.common and first.common.length < NOTICEABLE and first.usual_length < NOTICEABLE:
        return pair
    found = match_patches(pair.sample())
    if found.common and found.common.noticeable:
        warn("shifted", pair.after.name, shift=found.common.described, other=pair.before.name)
    elif found.usual_length > 2 * NOTICEABLE and len(found.shifts) > 3:
        shift = notice("shift-uneven", length=found.usual_length)
        warn("shifted", pair.after.name, shift=shift, other=pair.before.name)
    return pair


def _corrected(pair: Pair) -> Pair:
    from changekit.imagery.displacement import Displaced, follow_shift

    before, after = pair.before.name, pair.after.name
    shift = search_shift(pair.sample())
    if displacement := follow_shift(pair, shift):
        uneven = notice("shift-uneven", length=displacement.longest)
        tell("shift-undone", after, shift=uneven, other=before)
        return pair.with_images([pair.before, Displaced(pair.after, displacement)])
    if not shift:
        warn("shift-not-found", after, other=before)
    elif shift.length < 0.15:  # resampling would blur more than it mends
        tell("shift-none", after, other=before)
    else:
        tell("shift-undone", after, shift=shift.described, other=before)
        return pair.with_images([pair.before, translated(pair.after, shift.rows, shift.columns)])
    return pair
