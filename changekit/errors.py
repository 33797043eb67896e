"""Failures a user can act on. Each message is one line: the file, the cause and the remedy."""

from collections.abc import Collection

from changekit.notices import Notice


class _Noticed(Exception):
    """Made from a code, a subject and values, or from a whole notice. ``notice`` holds them."""

    notice: Notice

    def __init__(self, code: "str | Notice", subject: object = None, /, **values: object) -> None:
        self.notice = code if isinstance(code, Notice) else Notice(code, subject, values)
        super().__init__(self.notice)


class ChangekitError(_Noticed):
    """The base of every expected failure. ``notice.code`` says which it is."""


class InputError(ChangekitError, ValueError):
    """An image, a label file or a setting cannot be used as it stands."""


class OutputError(ChangekitError, OSError):
    """An output cannot be written. What was there before is untouched."""


class ModelError(ChangekitError, ValueError):
    """A model cannot be saved, or its file is damaged, foreign or too new."""


class SolverError(ChangekitError, RuntimeError):
    """An optimisation did not reach a solution."""


class ChangekitWarning(_Noticed, UserWarning):
    """The work goes on, but the result may not be what was meant. ``notice.code`` says why."""


def require_choice(what: str, found: object, known: Collection[str]) -> None:
    if found not in known:
        raise InputError("unknown-choice", what, found=found, known=", ".join(known))
