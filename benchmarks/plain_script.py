"""What one would write with pandas and scikit-learn in place of a command, for `commands.py`.

python benchmarks/plain_script.py fit|predict|label|suggest DATA
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd


def read(path):
    """The rows, and their classes or -1."""
    if path.suffix == ".csv":
        frame = pd.read_csv(path, index_col="id")
        y = frame.pop("label").fillna(-1).to_numpy(int)
        return pd.get_dummies(frame).to_numpy(float), y
    if path.suffix == ".svm":
        from sklearn.datasets import load_svmlight_file
        from sklearn.preprocessing import normalize

        X, y = load_svmlight_file(path, n_features=40_000, zero_based=True)
        return normalize(X), y.astype(int)
    if path.suffix == ".npz":
        return np.load(path)["X"], np.load(path)["y"]
    from PIL import Image

    files = sorted(path.glob("*/*.png"))
    y = [-1 if file.parent.name == "unlabelled" else int(file.parent.name) for file in files]
    return np.array([np.ravel(Image.open(file)) / 255 for file in files]), np.array(y)


def fit(X, y):
    if X.shape[0] > 20_000:  # An SVC would take minutes.
        from sklearn.ensemble import HistGradientBoostingClassifier as Model
    elif isinstance(X, np.ndarray):
        from sklearn.svm import SVC as Model
    else:
        from sklearn.svm import LinearSVC as Model
    Path("model.pickle").write_bytes(pickle.dumps(Model().fit(X, y)))
    return []


def predict(X, y):
    return pickle.loads(Path("model.pickle").read_bytes()).predict(X)


def label(X, y):
    from sklearn.semi_supervised import LabelSpreading

    return LabelSpreading("knn", n_neighbors=10).fit(X, y).transduction_


def suggest(X, y):
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression().fit(X[y >= 0], y[y >= 0])
    return np.argsort(model.predict_proba(X).max(axis=1))[:10]


if __name__ == "__main__":
    job = {job.__name__: job for job in (fit, predict, label, suggest)}[sys.argv[1]]
    pd.DataFrame({"label": job(*read(Path(sys.argv[2])))}).to_csv(sys.stdout)
