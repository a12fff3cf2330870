import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from sklearn import cluster, datasets, decomposition, linear_model, metrics
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from support import save, table

import headrace

pytestmark = pytest.mark.filterwarnings("ignore::headrace.HeadraceWarning")

WEIGHTS = "A weight is not a repeat: scales, batches and starting centres come from rows, whatever their weights."
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": WEIGHTS,
    "check_sample_weight_equivalence_on_sparse_data": WEIGHTS,
}
SUPERVISED = [kind(model) for kind in (headrace.Classifier, headrace.Regressor) for model in ("linear", "trees", "mlp")]


@pytest.mark.parametrize("estimator", [*SUPERVISED, headrace.KMeans(), headrace.PCA()], ids=repr)
def test_scikit_learns_own_checks_pass(estimator):
    results = check_estimator(estimator, expected_failed_checks=EXPECTED_FAILURES, on_fail=None, on_skip=None)
    assert {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"} == {}
    assert sum(result["status"] == "passed" for result in results) > 40


def test_a_search_over_a_pipeline_matches_logistic_regression():
    frame, later = table(4000), table(seed=1)
    X, y = frame.drop(columns="y"), frame.y.map({0: "stay", 1: "leave"})
    encode = make_column_transformer((OneHotEncoder(), ["city"]), (StandardScaler(), ["x", "count"]))
    search = GridSearchCV(
        make_pipeline(encode, headrace.Classifier()),
        {"classifier__l2": [1e-4, 100]},
        scoring="neg_log_loss",
        cv=3,
        n_jobs=2,
    ).fit(X, y)
    assert search.best_params_ == {"classifier__l2": 1e-4} and list(search.classes_) == ["leave", "stay"]
    reference = make_pipeline(encode, linear_model.LogisticRegression()).fit(X, y)
    assert np.abs(search.predict_proba(later) - reference.predict_proba(later)).max() < 0.02


def test_raw_frames_and_files_give_the_same_answers():
    frame = table().assign(y=lambda frame: frame.y.map({0: "stay", 1: "leave"}))
    X = frame.drop(columns="y")
    fitted = headrace.Classifier().fit(X, frame.y)
    assert fitted.score(X, frame.y) > 0.78 and X.columns[fitted.feature_importances_.argmax()] == "x"
    assert np.array_equal(
        headrace.Classifier().fit(pl.from_pandas(X), frame.y).predict_proba(X), fitted.predict_proba(X)
    )
    from_file = pickle.loads(pickle.dumps(headrace.Classifier().fit(save(frame, "a.parquet"), "y")))
    assert list(from_file.classes_) == ["leave", "stay"]
    assert from_file.score("a.parquet", "y") == from_file.score(X, frame.y)
    assert np.abs(from_file.predict_proba("a.parquet") - fitted.predict_proba(X)).max() < 0.01
    assert np.array_equal(from_file.predict(X), from_file.classes_[from_file.predict_proba(frame).argmax(1)])


@pytest.mark.parametrize("model", ["linear", "trees", "mlp"])
def test_partial_fit_learns_a_class_that_comes_late(model):
    X, y = datasets.make_blobs(9000, n_features=4, centers=3, random_state=0)
    estimator = headrace.Classifier(model).partial_fit(
        X[:1000][y[:1000] < 2], y[:1000][y[:1000] < 2], classes=[0, 1, 2]
    )
    assert estimator.score(X, y) < 0.7
    for first in range(1000, 9000, 1000):
        estimator.partial_fit(X[first : first + 1000], y[first : first + 1000])
    assert estimator.score(X, y) > 0.97
    with pytest.raises(ValueError, match="not among the classes"):
        estimator.partial_fit(X[:2], [1, 3])


@pytest.mark.parametrize("model", ["linear", "mlp"])
def test_partial_fit_recovers_from_a_first_batch_of_one_class(model):
    X, y = datasets.make_classification(10_000, n_features=6, random_state=0)
    estimator = headrace.Classifier(model).partial_fit(X[y == 0][:50], y[y == 0][:50], classes=[0, 1])
    for first in range(0, 10_000, 500):
        estimator.partial_fit(X[first : first + 500], y[first : first + 500])
    assert estimator.score(X, y) > linear_model.LogisticRegression().fit(X, y).score(X, y) - 0.01


def test_rows_as_lists_keep_their_numbers():
    frame = table()[["x", "city", "y"]]
    rows = frame[["x", "city"]].to_numpy().tolist()
    assert headrace.Classifier().fit(rows, frame.y).score(rows, frame.y) > 0.75


def test_a_regressor_matches_least_squares_on_dense_and_sparse_rows():
    X = scipy.sparse.random_array((5000, 30), density=0.2, rng=0).tocsr()
    y = X @ np.arange(30) + np.random.default_rng(0).normal(size=5000)
    best = linear_model.LinearRegression().fit(X, y).score(X, y)
    assert headrace.Regressor().fit(X, y).score(X.toarray(), y) > best - 0.001
    stepwise = headrace.Regressor()
    for first in range(0, 5000, 500):
        stepwise.partial_fit(X[first : first + 500].toarray(), y[first : first + 500])
    assert stepwise.score(X, y) > best - 0.005


def test_kmeans_matches_scikit_learn_on_standardised_columns():
    X, _ = datasets.make_blobs(3000, n_features=5, centers=4, random_state=1)
    X = np.column_stack([X * [1, 10, 100, 1, 1], np.full(3000, 7.0)])
    ours, reference = (
        headrace.KMeans(4).fit(X),
        make_pipeline(StandardScaler(), cluster.KMeans(4, n_init=5, random_state=0)).fit(X),
    )
    assert metrics.adjusted_rand_score(ours.labels_, reference[1].labels_) == 1
    assert ours.inertia_ == pytest.approx(reference[1].inertia_, rel=1e-4) == -ours.score(X)
    assert np.allclose(np.sort(ours.transform(X)), np.sort(reference.transform(X)), atol=1e-3)
    assert np.allclose(ours.cluster_centers_, [X[ours.labels_ == k].mean(0) for k in range(4)], rtol=1e-4)


def test_pca_matches_scikit_learn_whether_fitted_at_once_or_in_parts():
    X = datasets.load_wine().data
    reference = make_pipeline(StandardScaler(), decomposition.PCA(3)).fit(X)
    stepwise = headrace.PCA(3)
    for part in np.array_split(X, 5):
        stepwise.partial_fit(part)
    continued = headrace.PCA(13).fit(X[:90]).set_params(n_components=3).partial_fit(X[90:])
    for ours in (headrace.PCA(3).fit(X), stepwise, continued):
        assert np.allclose(ours.explained_variance_, reference[1].explained_variance_, rtol=1e-4)
        assert np.allclose(np.abs(ours.transform(X)), np.abs(reference.transform(X)), atol=1e-3)
        assert np.allclose(
            ours.inverse_transform(ours.transform(X)), reference.inverse_transform(reference.transform(X)), rtol=1e-3
        )


@pytest.mark.parametrize("names", [[" a", "b\t", "", "d"], ["a", " a", "a_2", "a "], ["label ", " weight", "A", "a"]])
def test_fitted_attributes_go_by_position_whatever_the_columns_are_called(names):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 4))
    fitted = headrace.Regressor().fit(pd.DataFrame(X, columns=names), X @ [1, 2, 3, 4], rng.random(5000))
    assert fitted.feature_importances_ == pytest.approx([0.1, 0.2, 0.3, 0.4], abs=0.02)

    X = X @ rng.normal(size=(4, 4)) + [1, 2, 3, 4]
    frame = pd.DataFrame(X, columns=names)
    named, plain = (headrace.PCA(2).fit(rows) for rows in (frame, X))
    assert np.abs(named.components_) == pytest.approx(np.abs(plain.components_), abs=1e-4)
    assert named.mean_ == pytest.approx(X.mean(0), rel=1e-4) and named.scale_ == pytest.approx(X.std(0), rel=1e-2)
    assert headrace.PCA(2).partial_fit(frame).mean_ == pytest.approx(X.mean(0), rel=1e-4)

    clusters = headrace.KMeans(1).fit(frame)
    assert clusters.cluster_centers_[0] == pytest.approx(X.mean(0), rel=1e-4)
    assert np.square(clusters.transform(frame)).sum() == pytest.approx(clusters.inertia_, rel=1e-4)


@pytest.mark.parametrize("fitted_weight", [None, "w", "other"])
@pytest.mark.parametrize(("estimator", "target"), [(headrace.Classifier, "y"), (headrace.Regressor, "x")])
def test_a_score_has_just_the_columns_that_it_is_given(estimator, target, fitted_weight):
    rng = np.random.default_rng(0)
    frame = table().assign(w=rng.random(2000) ** 4, other=rng.random(2000))
    frame["later"] = frame[target].sample(frac=1, random_state=0).to_numpy()
    path = save(frame, "a.csv")
    fitted = estimator(drop="later").fit(path, target, sample_weight=fitted_weight)
    for y in (target, "later"):
        assert fitted.score(path, y) == pytest.approx(fitted.score(frame, frame[y]), abs=1e-5)
        assert fitted.score(path, y, "w") == pytest.approx(fitted.score(frame, frame[y], frame.w), abs=1e-5)
    with pytest.raises(headrace.UsageError, match="absent"):
        fitted.score(path, target, "absent")
    with pytest.raises(headrace.UsageError, match="must name one too"):
        fitted.score(path, target, frame.w)


def test_a_score_reads_an_iterator_once():
    frame = table()
    fitted = headrace.Classifier().fit(save(frame, "a.csv"), "y")
    assert fitted.score(iter([frame[:500], frame[500:]]), "y") == pytest.approx(fitted.score(frame, frame.y))


def test_the_score_of_clusters_honours_a_weight_column():
    frame = table()[["x", "gappy", "count"]]
    fitted = headrace.KMeans(3, drop="count").fit(path := save(frame, "a.parquet"))
    assert fitted.score(path, sample_weight="count") == pytest.approx(
        fitted.score(frame, sample_weight=frame["count"]), rel=1e-4
    )
