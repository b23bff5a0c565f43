"""What all estimators with clusters share: labels and memberships."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from wmm.estimators.density import Density
from wmm.estimators.training import Training
from wmm.inference.protocols import Answer


class Clustering(Density):
    """A density that is a mixture of clusters. Its record has the rows' ``probabilities``."""

    def _adopt(self, fitted: Any, training: Training) -> None:
        super()._adopt(fitted, training)
        self.probabilities_: np.ndarray = fitted.probabilities
        self.labels_ = self.probabilities_.argmax(1)
        self.n_clusters_ = self.probabilities_.shape[1]

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Each row's likeliest cluster: (rows,)."""
        return self.predict_proba(X).argmax(1)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The probability of each cluster, given that the row is in one: (rows, clusters)."""
        return self._answer(X).probabilities

    def _training_answer(self) -> Answer:
        return super()._training_answer()._replace(probabilities=self.probabilities_)

    def _annotations(self, answer: Answer) -> pd.DataFrame:
        shares = answer.probabilities
        first = pd.DataFrame({"cluster": shares.argmax(1), "probability": shares.max(1)})
        return first.join(super()._annotations(answer))
