"""The ways to train. All go through the one additive builder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from changekit.change.event_table import EVENTS
from changekit.change.options import DIRECTIONS, Options
from changekit.errors import InputError
from changekit.features.context import ContextFeatures
from changekit.features.groups import Unfitted
from changekit.features.stack import WindowFeatures, check_window
from changekit.kernels import RBF, Kernel
from changekit.kernels.algebra import Product
from changekit.svm.builder import PAPER_KERNELS, Choice, Settings, Term

DEFAULT_BACKBONE = "microsoft/resnet-18"


@dataclass(frozen=True)
class Recipe:
    name: str
    #: Feature groups, not yet fitted.
    groups: tuple[Any, ...]
    #: The kernels to try on a group of so many columns.
    candidates: Callable[[int], Sequence[Kernel]]
    settings: Settings = Settings()  # noqa: RUF009 (frozen)
    #: Standardised features are held within this, so that one wild value cannot rule a distance.
    limit: float = 1e4
    #: A model with more support vectors is reduced to this many.
    most_vectors: int | None = None
    #: A class is weighted by (largest count / its count) to this power.
    balance: float = 0.0
    #: γ of one more RBF, over the weighted mean squared differences of all groups.
    joint_gamma: float | None = None
    #: A column's weight in its group is this plus its squared separation of the classes.
    least_relevance: float | None = None
    #: Every kernel is so many times narrower.
    sharpness: float = 1.0
    #: Whether the labels work on a starting map, and with a term of place.
    corrects: bool = False
    #: The cut rises by this for each unit of log odds by which the labels overstate change.
    prior_shift: float = 0.0
    #: The part of that excess which is put down to chance.
    prior_slack: float = 0.0
    #: The cut falls by this for rare change that is found with a kappa of 0, and less for better.
    rare_shift: float = 0.0
    #: Whether the labels are those of many pairs, and so many that least squares must learn them.
    pooled: bool = False

    def on_labels_alone(self) -> "Recipe":
        """With no starting map or prior to fall back on, kernels must be wider."""
        recipe = replace(self, corrects=False, least_relevance=None)
        if self.joint_gamma is None:  # the kernels are the paper's or the user's
            return recipe
        settings = replace(self.settings, C=3.0, squared=False)
        return replace(
            recipe, candidates=_rbfs(0.5, 1.0), joint_gamma=0.7, limit=2.5, settings=settings
        )

    def for_many_pairs(self) -> "Recipe":
        """Columns that do not follow the classes mostly tell pairs apart, so they count little."""
        return replace(
            self.on_labels_alone(),
            pooled=True,
            most_vectors=128,
            balance=0.7,
            least_relevance=0.02,
            sharpness=1.3,
        )

    def complete(self, choice: Choice, groups: dict[str, tuple[int, ...]]) -> Choice:
        """Give half the weight to the joint term, the only one in which groups interact."""
        if self.joint_gamma is None:
            return choice
        factors = [
            RBF(self.joint_gamma * weight / len(groups[name])).on(groups[name])
            for name, weight in choice.weights.items()
        ]
        halved = (replace(term, weight=term.weight / 2) for term in choice.terms)
        return replace(choice, terms=(*halved, Term("joint", 0.5, Product.of(*factors))))


def _rbfs(*gammas: float) -> Callable[[int], Sequence[Kernel]]:
    """Candidates that are scaled to their group's width, so that margins compare fairly."""
    return lambda width: [RBF(gamma / width) for gamma in gammas]


def default_recipe(options: Options) -> Recipe:
    return Recipe(
        "default",
        (Unfitted(partial(ContextFeatures.fit, window=options.window or 5)),),
        _rbfs(1.1, 1.5),
        Settings(C=0.25, weighting="alignment", squared=True),
        limit=2.2,
        most_vectors=64,
        balance=0.2,
        joint_gamma=1.3,
        least_relevance=0.15,
        corrects=True,
        prior_shift=0.35,
        prior_slack=0.4,
    )


def paper_recipe(options: Options) -> Recipe:
    fit = partial(WindowFeatures.fit, window=options.window or 7, features=options.features)
    return Recipe("paper", (Unfitted(fit),), lambda width: PAPER_KERNELS)


def deep_recipe(options: Options) -> Recipe:
    """The default groups and a pretrained network's, weighed by the same builder."""
    from changekit.features.pretrained.group import NetworkFeatures
    from changekit.features.pretrained.weights import require_extra

    require_extra()
    default = default_recipe(options)
    backbone = DEFAULT_BACKBONE if options.backbone is None else options.backbone
    return replace(
        default,
        name="deep",
        groups=(*default.groups, Unfitted(partial(NetworkFeatures.fit, backbone=backbone))),
        settings=replace(default.settings, C=3.0),
        candidates=_rbfs(0.7, 0.9),
        joint_gamma=0.8,
        limit=3.5,
        prior_shift=0.45,
        most_vectors=240,
        rare_shift=0.2,
    )


RECIPES = {"default": default_recipe, "deep": deep_recipe, "paper": paper_recipe}
_FOR_TRAINING = "recipe", "criterion", "window", "features", "groups", "kernels", "backbone"


def recipe_for(options: Options, *, labelled: bool = True) -> Recipe:
    """The recipe with the user's groups, kernels and settings. Any slip in them is refused."""
    for name, known in ("recipe", RECIPES), ("event", EVENTS), ("direction", DIRECTIONS):
        if (value := getattr(options, name)) not in (*known, getattr(Options, name)):
            raise InputError("option-unknown-value", value, option=name, known=" or ".join(known))
    if options.event and options.direction:
        raise InputError("event-with-direction")
    if options.backbone is not None and "deep" not in (options.recipe, *(options.groups or ())):
        raise InputError("backbone-needs-deep")
    if options.window is not None:
        check_window(options.window)
    if options.features is not None and options.recipe != "paper":
        raise InputError("features-need-paper")
    for name in _FOR_TRAINING:
        if not labelled and getattr(options, name) != getattr(Options, name):
            raise InputError("option-needs-training", name)
    recipe = RECIPES[options.recipe](options)
    if options.groups is not None:
        groups = (group for item in options.groups for group in _groups_of(item, options))
        recipe = replace(recipe, groups=tuple(groups))
    if options.event:
        from changekit.change.events.group import EventFeatures, EventModel

        recipe = replace(recipe, groups=(*recipe.groups, EventFeatures(EventModel(options.event))))
    if (kernels := options.kernels) is not None:
        if not (
            isinstance(kernels, Sequence)
            and kernels
            and all(isinstance(k, Kernel) for k in kernels)
        ):
            raise InputError("kernels-not-a-list")
        recipe = replace(recipe, candidates=lambda width: kernels, joint_gamma=None)
    settings = replace(recipe.settings, criterion=options.criterion, seed=options.seed)
    return replace(recipe, settings=settings)


def _groups_of(item: Any, options: Options) -> tuple[Any, ...]:
    if isinstance(item, str) and item in RECIPES:
        return RECIPES[item](options).groups
    if not hasattr(item, "fit") or isinstance(item, type):
        raise InputError("not-a-group", item, known=" or ".join(RECIPES))
    return (item,)
