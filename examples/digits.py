"""Pick k by cross-validation on handwritten digits, classify the test set, and time it.

The digits are those of Alpaydin and Kaynak (UCI), which ship with scikit-learn.
"""

import time

import numpy as np
from sklearn import neighbors as reference
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, StratifiedKFold, train_test_split

from mlcore.neighbors import KNeighborsClassifierCV

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0, stratify=y)
candidates = range(1, 31)
folds = StratifiedKFold(5, shuffle=True, random_state=0)

ours = KNeighborsClassifierCV(candidates, cv=folds)
theirs = GridSearchCV(reference.KNeighborsClassifier(), {"n_neighbors": candidates}, cv=folds)

print(f"{len(X_train):,} training and {len(X_test)} test digits; k from 1 to 30, in 5 folds")
seconds = {}
for name, model in {"mlcore": ours, "scikit-learn": theirs}.items():
    start = time.perf_counter()
    right = model.fit(X_train, y_train).predict(X_test) == y_test
    seconds[name] = time.perf_counter() - start
    k = ours.n_neighbors_ if model is ours else theirs.best_params_["n_neighbors"]
    error = right.std(ddof=1) / np.sqrt(len(right))
    print(
        f"{name:>12}: k = {k}, test accuracy {right.mean():.1%} +- {error:.1%} (standard error), "
        f"{1000 * seconds[name]:,.1f} ms"
    )
print(f"mlcore was {seconds['scikit-learn'] / seconds['mlcore']:.0f}x as fast.")
