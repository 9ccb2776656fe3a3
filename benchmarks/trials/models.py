"""The field trial's streams, and the model that each one's team would have trained."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor


@dataclass(frozen=True)
class Stream:
    name: str
    path: Path
    timestamp: str
    start: pd.Timestamp
    days: int  # of regular volume
    task: str  # binary or regression
    label: str  # an expression on the columns; rows for which `labelled` is null are left out
    labelled: str
    numeric: list[str]
    categorical: list[str]

    @property
    def features(self) -> list[str]:
        return [*self.numeric, *self.categorical]

    def load(self, days_before: int, most_live_days: int) -> pd.DataFrame:
        """`day` is 0 in the first live window."""
        source = pd.read_parquet(self.path).dropna(subset=self.labelled)
        rows = source[self.numeric].apply(pd.to_numeric, errors="coerce").astype(float)
        for name in self.categorical:
            rows[name] = source[name].astype(object).map(str, na_action="ignore").astype(object)
        rows = rows.assign(ts=pd.to_datetime(source[self.timestamp]), label=source.eval(self.label).astype(float))
        rows["day"] = (rows.ts - self.start).dt.days - days_before
        last = min(self.days - days_before, most_live_days) - 1
        return rows[rows.day.between(-days_before, last)].sort_values("ts", kind="stable", ignore_index=True)


def catalog(path: Path) -> list[Stream]:
    """Files are named relative to the catalog."""
    return [
        Stream(name, path.parent / each.pop("file"), start=pd.Timestamp(each.pop("start")), **each)
        for name, each in json.loads(path.read_text()).items()
    ]


class Model:
    def __init__(self, stream: Stream, training: pd.DataFrame) -> None:
        self.stream, self.training = stream, training
        self.categories = {name: training[name].value_counts().index[:100] for name in stream.categorical}
        kind = HistGradientBoostingClassifier if stream.task == "binary" else HistGradientBoostingRegressor
        self.trees = kind(
            max_iter=60,
            max_depth=4,
            min_samples_leaf=50,
            categorical_features=stream.categorical or None,
            random_state=0,
        ).fit(self._inputs(training), training.label)

    def scored(self, rows: pd.DataFrame) -> pd.DataFrame:
        inputs, binary = self._inputs(rows), self.stream.task == "binary"
        return rows.assign(output=self.trees.predict_proba(inputs)[:, 1] if binary else self.trees.predict(inputs))

    def loss(self, rows: pd.DataFrame) -> np.ndarray:
        """Each row's Brier score, or absolute error."""
        error = (rows.label - rows.output).to_numpy()
        return error**2 if self.stream.task == "binary" else np.abs(error)

    def skill(self, rows: pd.DataFrame) -> float:
        """How much lower the loss is than that of the same outputs given to the wrong rows."""
        mixed = rows.assign(output=np.random.default_rng(0).permutation(rows.output))
        return float(self.loss(mixed).mean() - self.loss(rows).mean())

    def reliance(self, rows: pd.DataFrame) -> pd.Series:
        """How far the output moves when each feature is shuffled."""
        rng, rows = np.random.default_rng(0), rows.sample(min(len(rows), 5000), random_state=0)
        shuffled = {
            name: self.scored(rows.assign(**{name: rng.permutation(rows[name])})) for name in self.stream.features
        }
        return pd.Series({name: (each.output - rows.output).abs().mean() for name, each in shuffled.items()})

    def _inputs(self, rows: pd.DataFrame) -> pd.DataFrame:
        codes = {name: known.get_indexer(rows[name]) for name, known in self.categories.items()}
        return rows[self.stream.numeric].assign(
            **{name: np.where(each < 0, np.nan, each) for name, each in codes.items()}
        )
