"""From a raw table to a saved model: compare, diagnose, study the errors, save and serve.

The loans are made up. Their table has text, dates and gaps, and one branch keeps careless records.
Give a folder as the argument to keep the model and the plots.
"""

import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

import numpy as np

import mlcore
from mlcore.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from mlcore.evaluation import compare, diagnose, error_analysis, split
from mlcore.linear_model import LogisticRegression


def loans(n):
    rng = np.random.default_rng(0)
    for _ in range(n):
        income, amount = rng.lognormal(10.5, 0.4), rng.uniform(2_000, 30_000)
        purpose = str(rng.choice(["car", "home", "study", "holiday"]))
        row = {
            "income": round(income) if rng.random() > 0.04 else "",
            "amount": round(amount),
            "purpose": purpose,
            "branch": str(rng.choice(["north", "south", "east", "west", "harbour"])),
            "owns_home": bool(rng.random() < 0.4),
            "applied": (date(2023, 1, 1) + timedelta(int(rng.integers(700)))).isoformat(),
        }
        risk = amount / income * (1.8 if purpose == "holiday" else 1) - 0.2 * row["owns_home"]
        careless = row["branch"] == "harbour" and rng.random() < 0.25
        yield row, "default" if (risk + rng.normal(0, 0.03) > 0.5) != careless else "repaid"


def main(folder):
    X, y = map(list, zip(*loans(3000), strict=True))
    train, dev, test = split(X, y)
    models = {
        "logistic": mlcore.tabular(LogisticRegression()),
        "forest": mlcore.tabular(RandomForestClassifier(random_state=0)),
        "booster": mlcore.tabular(HistGradientBoostingClassifier(max_leaf_nodes=8, random_state=0)),
    }
    reports = {"compare": compare(models, *train, "roc_auc", {"size_kb": 500}, cv=5)}
    model = reports["compare"].best_model
    reports["diagnose"] = diagnose(model, train, dev, test, human_error=0.05)
    reports["errors"] = error_analysis(model, *train)
    print(*reports.values(), sep="\n\n")

    mlcore.save(model, folder / "loans.mlcore")
    served = mlcore.load(folder / "loans.mlcore")
    applicant = X[0] | {"income": None, "amount": "12000", "purpose": " Holiday"}
    print(f"\nTest accuracy {served.score(*test):.1%}. {applicant}: {served.predict(applicant)[0]}")
    return reports


if __name__ == "__main__":
    if len(sys.argv) > 1:
        for name, report in main(Path(sys.argv[1])).items():
            report.plot().figure.savefig(Path(sys.argv[1]) / f"{name}.png")
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch))
