"""Exports agree with the libraries that trained them."""

import lightgbm
import numpy as np
import onnxmltools
import pandas as pd
import pytest
import weft.onnxruntime as ort
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from skl2onnx.common import data_types
from sklearn import (
    compose,
    decomposition,
    ensemble,
    feature_extraction,
    feature_selection,
    impute,
    linear_model,
    multiclass,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.pipeline import make_pipeline

random = np.random.default_rng(0)
X = random.normal(size=(500, 6)).astype(np.float32)
HOLED = np.where(random.random(X.shape) < 0.15, np.float32("nan"), X)
Y = X[:, 0] + X[:, 1] * X[:, 2] + np.sin(3 * X[:, 3])
LABELS = {"two": np.where(Y > 0, 7, 3), "four": np.array(["w", "é", "b", "a"])[np.digitize(Y, [-1, 0, 1])]}
TRAIN, TEST = slice(300), slice(300, None)


def run(model, feed):
    session = ort.InferenceSession(model.SerializeToString())
    return session.run(None, feed if isinstance(feed, dict) else {session.get_inputs()[0].name: feed})


def check_classifier(trained, model, x, feed=None):
    labels, scores = run(model, x if feed is None else feed)
    np.testing.assert_array_equal(labels.ravel(), trained.predict(x))
    if hasattr(trained, "predict_proba"):
        if isinstance(scores, list):
            scores = [[row[label] for label in trained.classes_] for row in scores]
        np.testing.assert_allclose(scores, trained.predict_proba(x), atol=2e-5)


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize(
    "estimator",
    [
        tree.DecisionTreeClassifier(),
        ensemble.RandomForestClassifier(11, min_samples_leaf=3),
        ensemble.ExtraTreesClassifier(11, min_samples_leaf=3),
        ensemble.GradientBoostingClassifier(n_estimators=11),
        ensemble.AdaBoostClassifier(n_estimators=7),
        ensemble.BaggingClassifier(tree.DecisionTreeClassifier(min_samples_leaf=7), 5),
        linear_model.LogisticRegression(),
        linear_model.RidgeClassifier(),
        linear_model.SGDClassifier(loss="log_loss", alpha=0.1),
        svm.SVC(),
        svm.SVC(kernel="poly", probability=True),
        svm.SVC(kernel="linear", probability=True),
        svm.NuSVC(kernel="sigmoid", nu=0.3, probability=True),
        CalibratedClassifierCV(svm.LinearSVC()),
        multiclass.OneVsRestClassifier(linear_model.LogisticRegression()),
        naive_bayes.GaussianNB(),
        neighbors.KNeighborsClassifier(),
        neural_network.MLPClassifier(8, max_iter=20),
    ],
    ids=repr,
)
def test_classifiers(estimator, labels):
    np.random.seed(0)
    trained = make_pipeline(preprocessing.StandardScaler(), clone(estimator)).fit(X[TRAIN], LABELS[labels][TRAIN])
    check_classifier(trained, to_onnx(trained, X[:1]), X[TEST])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "estimator",
    [
        ensemble.RandomForestRegressor(9),
        ensemble.GradientBoostingRegressor(n_estimators=9),
        linear_model.Ridge(),
        svm.SVR(),
        svm.LinearSVR(),
        svm.OneClassSVM(),
    ],
    ids=repr,
)
def test_regressors(estimator, dtype):
    x = X.astype(dtype)
    trained = clone(estimator).fit(x[TRAIN], Y[TRAIN])
    np.testing.assert_allclose(run(to_onnx(trained, x[:1]), x[TEST])[0].ravel(), trained.predict(x[TEST]), atol=2e-5)


@pytest.mark.parametrize(
    "transformer",
    [
        preprocessing.MinMaxScaler(),
        preprocessing.RobustScaler(),
        preprocessing.MaxAbsScaler(),
        preprocessing.Binarizer(threshold=0.3),
        preprocessing.KBinsDiscretizer(encode="onehot-dense"),
        preprocessing.PolynomialFeatures(),
        *(preprocessing.Normalizer(norm) for norm in ("l1", "l2", "max")),
        decomposition.PCA(3),
        feature_selection.SelectKBest(k=2),
    ],
    ids=repr,
)
def test_transformers(transformer):
    trained = make_pipeline(impute.SimpleImputer(), transformer).fit(HOLED[TRAIN], LABELS["two"][TRAIN])
    np.testing.assert_allclose(run(to_onnx(trained, X[:1]), HOLED[TEST])[0], trained.transform(HOLED[TEST]), atol=2e-5)


def test_a_table_with_categories():
    towns = np.array(["Århus", "Bath", "", "Cork"])[random.integers(4, size=500)]
    table = pd.DataFrame({"size": HOLED[:, 0], "town": towns, "floor": random.integers(5, size=500)})
    table["kind"] = np.where(X[:, 1] > 0, "flat", "house")
    table.loc[400, "town"] = "Unseen"
    columns = compose.make_column_transformer(
        (impute.SimpleImputer(strategy="median"), ["size"]),
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), ["town", "floor"]),
        (preprocessing.OrdinalEncoder(), ["kind"]),
    )
    trained = make_pipeline(columns, linear_model.LogisticRegression()).fit(table[TRAIN], LABELS["four"][TRAIN])
    feed = {name: table[TEST][[name]].to_numpy() for name in table}
    kinds = {"f": data_types.FloatTensorType, "i": data_types.Int64TensorType, "O": data_types.StringTensorType}
    inputs = [(name, kinds[column.dtype.kind]([None, 1])) for name, column in feed.items()]
    check_classifier(trained, to_onnx(trained, initial_types=inputs), table[TEST], feed)


def test_dictionaries():
    rows = [{"a": 1.0, "b": 2.0}, {"c": 3.0}]
    trained = feature_extraction.DictVectorizer(sparse=False).fit(rows)
    kind = data_types.DictionaryType(data_types.StringTensorType([1]), data_types.FloatTensorType([1]))
    row = {"c": 5.0, "a": -1.0, "unseen": 4.0}
    np.testing.assert_array_equal(
        run(to_onnx(trained, initial_types=[("x", kind)]), {"x": row})[0], trained.transform([row])
    )


@pytest.mark.parametrize("task", ["two", "four", "regression"])
@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
@pytest.mark.parametrize("holes_in_training", [False, True])
def test_boosted_trees_with_missing_values(library, task, holes_in_training):
    x = np.column_stack([HOLED if holes_in_training else X, np.digitize(Y, [-1, 0, 1]) * 3 % 4]).astype(np.float32)
    y = Y if task == "regression" else np.unique(LABELS[task], return_inverse=True)[1]
    if library == "lightgbm":
        kind = lightgbm.LGBMRegressor if task == "regression" else lightgbm.LGBMClassifier
        trained = kind(n_estimators=9, min_data_per_group=5, verbose=-1).fit(
            x[TRAIN], y[TRAIN], categorical_feature=[6]
        )
    else:
        trained = (xgboost.XGBRegressor if task == "regression" else xgboost.XGBClassifier)(n_estimators=9).fit(
            x[TRAIN], y[TRAIN]
        )
    model = getattr(onnxmltools, f"convert_{library}")(trained, initial_types=[("x", FloatTensorType([None, 7]))])
    x[:, :6] = HOLED
    if task == "regression":
        np.testing.assert_allclose(run(model, x[TEST])[0].ravel(), trained.predict(x[TEST]), atol=2e-5)
    else:
        check_classifier(trained, model, x[TEST])
