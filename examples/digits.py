"""Pick k by cross-validation on handwritten digits, classify the test set, and time it.

The digits are those of Alpaydin and Kaynak (UCI), which ship with scikit-learn.
"""

import time

import numpy as np
from sklearn import neighbors as reference
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, StratifiedKFold

from mlcore.evaluation import split, tune
from mlcore.neighbors import KNeighborsClassifier

train, (X_test, y_test) = split(*load_digits(return_X_y=True), dev=0, test=0.25)
grid, folds = {"n_neighbors": range(1, 31)}, StratifiedKFold(5, shuffle=True, random_state=0)
searches = {
    "mlcore": lambda: tune(KNeighborsClassifier(), *train, grid, cv=folds).best_model,
    "scikit-learn": lambda: (
        GridSearchCV(reference.KNeighborsClassifier(), grid, cv=folds).fit(*train).best_estimator_
    ),
}

print(f"{len(train[1]):,} training and {len(y_test)} test digits; k from 1 to 30, in 5 folds")
seconds = {}
for name, search in searches.items():
    start = time.perf_counter()
    model = search()
    right = model.predict(X_test) == y_test
    seconds[name] = time.perf_counter() - start
    error = right.std(ddof=1) / np.sqrt(len(right))
    print(
        f"{name:>12}: k = {model.n_neighbors}, test accuracy {right.mean():.1%} +- {error:.1%} "
        f"(standard error), {1000 * seconds[name]:,.1f} ms"
    )
print(f"mlcore was {seconds['scikit-learn'] / seconds['mlcore']:.0f}x as fast.\n")
