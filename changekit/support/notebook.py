"""Results that show themselves in a notebook."""

from html import escape
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_MOST_ROWS = 60


class Table(list[dict[str, Any]]):
    """A list of rows, each a dict. ``pandas.DataFrame`` takes it as it is."""

    def to_pandas(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self)

    def html(self, caption: str = "") -> str:
        """pandas escapes all text, and leaves out the middle of a long table."""
        frame, number = self.to_pandas(), "{:,.3f}".format
        table = frame.to_html(index=False, max_rows=_MOST_ROWS, float_format=number)
        return f"<p>{escape(caption)}</p>{table}" if caption else table

    _repr_html_ = html
