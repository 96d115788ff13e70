"""Naming a table's rows in messages."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from spatialbayes.io.ids import id_texts


@dataclass(frozen=True)
class RowNames:
    """Indexed by a mask, gives names such as ``3 (S04)``. The text is made only when something is wrong."""

    labels: pd.Index
    ids: pd.Index

    @classmethod
    def of(cls, table: pd.DataFrame, id: str | None) -> Self:
        return cls(table.index, table.index if id is None else pd.Index(table[id]))

    def __getitem__(self, wrong: Any) -> list[str]:
        pairs = zip(self.labels[np.asarray(wrong)], id_texts(self.ids[np.asarray(wrong)]), strict=True)
        return [str(label) if id in (str(label), "") else f"{label} ({id})" for label, id in pairs]
