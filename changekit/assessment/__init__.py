"""How good a map is, and how much ground it really covers."""

from changekit.assessment.result import Assessment
from changekit.assessment.sampling import draw_sample
from changekit.assessment.scoring import assess

__all__ = ["Assessment", "assess", "draw_sample"]
