"""Banks of linear filters: the seam between features and their users."""

from .arguments import feature_maps
from .kinds import Bank, FilterBank, SparseletBank
from .results import Peaks, TopK

__all__ = ["Bank", "FilterBank", "Peaks", "SparseletBank", "TopK", "feature_maps"]
