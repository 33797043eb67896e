"""Failures a user can act on. Each message is one line: the file, the cause and the remedy."""


class ChangekitError(Exception):
    """The base of every expected failure."""


class InputError(ChangekitError, ValueError):
    """An image, a label file or a setting cannot be used as it stands."""


class OutputError(ChangekitError, OSError):
    """An output cannot be written. What was there before is untouched."""


class ModelError(ChangekitError, ValueError):
    """A model cannot be saved, or its file is damaged, foreign or too new."""


class SolverError(ChangekitError, RuntimeError):
    """An optimisation did not reach a solution."""


class ChangekitWarning(UserWarning):
    """The work goes on, but the result may not be what was meant."""
