"""Classify whole images, or the tiles of a raster, by the Earth Mover's Distance."""

from changekit.scenes.classifier import EMDClassifier
from changekit.scenes.emd import EMD, Signature, pack_signatures, pairwise_emd
from changekit.scenes.evaluation import Evaluation, cross_validate
from changekit.scenes.folders import labelled_images
from changekit.scenes.standardised import Standardised
from changekit.scenes.tiles import classify_tiles

__all__ = [
    "EMD",
    "EMDClassifier",
    "Evaluation",
    "Signature",
    "Standardised",
    "classify_tiles",
    "cross_validate",
    "labelled_images",
    "pack_signatures",
    "pairwise_emd",
]
