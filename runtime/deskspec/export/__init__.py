"""Writes runs and episodes as training data: Parquet or JSON Lines, with a row for each step or for each chat."""

from deskspec.export.columns import features
from deskspec.export.exporting import Exported, export

__all__ = ["Exported", "export", "features"]
