"""pyogrio, which the commands import without pandas.

It imports pandas and GeoPandas if it can, for tables that no command asks of it. That takes a third
of a second. In a user's own process it is left to do so, as GeoPandas needs that to read files.
"""

import sys

from changekit import _IS_THE_COMMAND

_hidden = ["pandas", "geopandas"] if _IS_THE_COMMAND and "pandas" not in sys.modules else []
sys.modules.update(dict.fromkeys(_hidden))  # type: ignore[arg-type]
try:
    import pyogrio
finally:
    for _name in _hidden:
        del sys.modules[_name]

__all__ = ["pyogrio"]
