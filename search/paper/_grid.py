"""One data set's grid: its stages, its cross-validation scores and each table cell's winner."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from mlhl import paper
from mlhl.data import fingerprint, load_dataset
from mlhl.metrics import score
from mlhl.stages import Split, Stage
from mlhl.sweep import mix
from mlhl.typing import Array
from search.execute.executor import Executor
from search.paper._config import PaperConfig
from search.record.folder import Folder

#: What stands for the graph in the two rows that have none: the low level at 0.5, and at its best.
PLAIN, CONTROL = "none", "control"
_GRAPH_COST = 3


class Grid:
    """Every setting on one data set. Probabilities pass through ``folder``, for resuming."""

    def __init__(self, name: str, config: PaperConfig, folder: Folder) -> None:
        self.name, self.config, self.folder = name, config, folder
        train, test = (load_dataset(name, split=split) for split in ("train", "test"))
        by_itself = config.habits.standardise_test_by_itself
        X, queries = paper.standardise(train.X, test.X, test_by_itself=by_itself)
        # The test file comes last, and is scored only for the winners.
        self._parts = [
            *paper.cut_folds(X, train.Y, config.folds, config.seed),
            (Split(X, train.Y, queries), test.Y),
        ]
        self._low: list[list[Stage]] = []
        self._high: list[Stage] = []

    def plan(self, executor: Executor) -> list[tuple[float, Stage]]:
        """Return the stages that give probabilities, each with its rough cost."""
        families, costs = self.config.families(), []
        graphs = {"graphs": self.config.graphs(), "weights": self.config.weights}
        for fold, truth in self._parts:
            key = fingerprint(fold.X, fold.Y) + fingerprint(fold.queries, truth)
            data = executor.constant(key, fold)
            low = [Stage(family.function, data, **family.params) for family in families]
            high = Stage(paper.graph_scores, data, **graphs)
            self._low.append(low)
            self._high.append(high)
            costs += [(f.cost * fold.Y.size, s) for f, s in zip(families, low, strict=True)]
            costs.append((_GRAPH_COST * fold.Y.size, high))
        return costs

    def cross_validate(self, executor: Executor) -> pd.DataFrame:
        """Return a row for each setting, with the mean over folds of each metric."""
        config = self.config
        blocks: list[tuple[list[dict[str, Any]], list[float], list[float]]] = [
            ([{"graph": PLAIN}], [0.0], [0.5]),
            ([{"graph": CONTROL}], [0.0], config.control_tau),
            (config.graphs(), config.lam, config.tau),
        ]
        low = pd.DataFrame([s for family in config.families() for s in family.settings])
        folds = [list(self._share(executor, fold)) for fold in range(config.folds)]
        frames = []
        for graphs, lams, taus in blocks:
            axes = {"metrics": config.metrics, "lams": lams, "taus": taus}
            stages = [
                Stage(paper.sweep_grid, C, H if "k" in graphs[0] else no_graph, truth, **axes)
                for C, H, no_graph, truth in folds
            ]
            frame = low.reset_index(names="low")
            frame = frame.merge(pd.DataFrame(graphs).reset_index(names="high"), how="cross")
            frame = frame.merge(pd.DataFrame({"lam": lams}), how="cross")
            frame = frame.merge(pd.DataFrame({"tau": taus}), how="cross")
            # Rounding lets equal scores tie, whatever the order of their sums.
            means = np.mean(executor.compute(stages), axis=0).round(12)
            frames.append(frame.assign(**dict(zip(config.metrics, means.T, strict=True))))
        table = pd.concat(frames, ignore_index=True)
        counts = table.columns.intersection(["n_estimators", "n_neighbors", "k"])
        table.insert(0, "dataset", self.name)
        return table.astype(dict.fromkeys(counts, "Int64"))

    def winners(self, table: pd.DataFrame) -> pd.DataFrame:
        """Score each cell's best setting on the test file. Of equals, the first wins."""
        low, high, truth = self._load(-1)
        cells = []
        for metric in self.config.metrics:
            best = table.loc[table.groupby(["low_level", "graph"], sort=False)[metric].idxmax()]
            mixed = ((mix(low[s.low], high[s.high], s.lam), s.tau) for s in best.itertuples())
            scores = [score(metric, truth, proba >= tau, proba) for proba, tau in mixed]
            settings = best.drop(columns=["low", "high", *self.config.metrics])
            cells.append(settings.assign(metric=metric, cv_score=best[metric], score=scores))
        return pd.concat(cells)

    def _load(self, part: int) -> tuple[Array, Array, Array]:
        low = np.concatenate([self.folder.load_fit(stage.key) for stage in self._low[part]])
        return low, self.folder.load_fit(self._high[part].key), self._parts[part][1]

    def _share(self, executor: Executor, fold: int) -> Iterator[Stage]:
        low, high, truth = self._load(fold)
        for i, value in enumerate((low, high, np.zeros_like(high[:1]), truth)):
            yield executor.constant(f"{self.name}/{fold}/{i}", value)
