"""What 255 means in a set of label files: change, as in masks of 0 and 255, or "ignore".

A tile in which nothing changed holds only 0 and 255 either way, so no one file can tell.
"""

from typing import Any

from changekit.errors import InputError
from changekit.feedback import holding, listed, tell
from changekit.jobs.batch.listing import Listing
from changekit.jobs.batch.walking import each_pair
from changekit.labels.from_raster import FileOfCodes, RasterClasses
from changekit.support.legend import NODATA

MEANINGS = "change", "ignore"


def with_one_255(listing: Listing, role: str, meaning: str | None) -> Listing:
    """The listing, in which all the files of this role take 255 in one way."""
    if meaning not in (*MEANINGS, None):
        raise InputError("label-255-unknown", meaning)

    def look(name: str) -> tuple[set[int], bool]:
        """Its classes other than 0 and 255, and whether it has 255 that is not its nodata."""
        classes = RasterClasses(listing[name][role], None)
        if NODATA in classes.names:
            return set(), True
        kinds = {found.number for found in classes.classes(scan=True) if found.number}
        return kinds, classes.has_undeclared_255()

    with holding():  # Vectors fail here and need no answer. A damaged file fails again when used.
        found = each_pair(look, listing, "Checking classes").results
    masks = [name for name, (kinds, has_255) in found.items() if has_255 and not kinds]
    both = [name for name, (kinds, has_255) in found.items() if has_255 and kinds]
    numbered = [name for name, (kinds, _) in found.items() if kinds]
    if meaning == "change" and both:
        raise InputError("255-beside-classes", listed(both))
    if meaning is None and masks and numbered:
        # The greys of a resized mask are no list of classes.
        kinds = set().union(*(own for own, _ in found.values()))
        if not both or kinds != set(range(1, len(kinds) + 1)):
            raise InputError("255-unclear", listed(masks, 3), others=listed(numbered, 3))
        tell("255-is-ignored", both[0])
        meaning = "ignore"
    settled: dict[str, Any] = dict(listing)
    if meaning == "ignore":
        for name in masks:
            settled[name] = listing[name] | {role: FileOfCodes(listing[name][role])}
    return settled
