"""Calls of SciPy, scikit-learn, pandas and matplotlib, as a program that saves what each gives.

`library_calls.py MODULE FILE` takes `np` from MODULE, and pickles the results, or the errors, to FILE.
"""

# The calls are text, so the linter sees no use of the imports.
# ruff: noqa: E501, F401
import importlib
import io
import pickle
import sys
import traceback
import warnings

import matplotlib.figure
import pandas as pd
from scipy import (
    cluster,
    fft,
    integrate,
    interpolate,
    linalg,
    ndimage,
    optimize,
    signal,
    sparse,
    spatial,
    special,
    stats,
)
from scipy import io as scipy_io
from sklearn import cluster as clustering
from sklearn import (
    decomposition,
    ensemble,
    linear_model,
    metrics,
    model_selection,
    neighbors,
    pipeline,
    preprocessing,
    svm,
)

np = importlib.import_module(sys.argv[1])

CALLS = """
linalg.solve(square, v), linalg.lu(square), linalg.expm(square / 9), linalg.eigh(square), linalg.toeplitz(v)
linalg.cho_solve(linalg.cho_factor(square), v), linalg.lstsq(table, y)[0], linalg.block_diag(square, v)
linalg.blas.daxpy(v, w, a=2.0), w
linalg.solve_banded((1, 1), square[:3], v), linalg.lapack.dgesv(square, v)[2], linalg.svd(table, False)[1]
f = np.asfortranarray(square); linalg.lu_factor(f, overwrite_a=True); f
optimize.minimize(lambda p: np.sum((p - v) ** 2), np.zeros(4), jac=lambda p: 2 * (p - v)).x
[optimize.minimize(lambda p: np.sum((p - v) ** 2), w, jac=lambda p: 2 * (p - v), method=m).x for m in METHODS]
optimize.minimize(lambda p: p @ p, w, constraints={"type": "eq", "fun": lambda p: np.array([p.sum() - 1])}).x.round(5)
optimize.curve_fit(lambda t, a, b: a * np.exp(-b * t), x, 2 * np.exp(-x), p0=np.ones(2))[0].round(5)
optimize.least_squares(lambda p: np.array([p[0] - 1, p[1] - p[0]]), np.zeros(2), bounds=(-v[:2] - 9, 9)).x.round(5)
optimize.fsolve(lambda p: square @ p - v, w).round(5), optimize.nnls(square, v), optimize.linear_sum_assignment(square)
optimize.linprog(w, A_ub=-square, b_ub=-v).x, optimize.root(lambda p: np.tanh(p) - 0.5, w / 9).x.round(5)
[integrate.solve_ivp(lambda t, u: np.array([u[1], -u[0]]), (0, 1), v[:2], m, t_eval=x[:9]).y for m in ODE_METHODS]
integrate.odeint(lambda u, t: -np.abs(u), v, x), integrate.simpson(y, x=x), integrate.cumulative_trapezoid(y, x)
integrate.quad_vec(lambda t: np.sin(t * v), 0, 1)[0], integrate.quad(lambda t: np.sum(v * t), 0, 1)[0]
interpolate.CubicSpline(x, y)(x / 2), interpolate.interp1d(x, y)(x / 2), interpolate.make_interp_spline(x, y)(v / 9)
interpolate.RegularGridInterpolator((w, w), square)(square[:, :2] * 0 + 2), interpolate.UnivariateSpline(x, y)(x)
interpolate.griddata(table[:, :2], y, table[:, :2] / 2), interpolate.RBFInterpolator(table, y)(table[:3])
signal.filtfilt(*signal.butter(2, 0.2), y), signal.fftconvolve(y, v), signal.find_peaks(y)[0], signal.welch(y, nperseg=8)
signal.lfilter(v, w, y), signal.sosfilt(signal.butter(2, 0.2, output="sos"), y), signal.convolve2d(table, square)
signal.savgol_filter(y, 5, 2), signal.medfilt(y), signal.hilbert(y), signal.resample(y, 9), signal.detrend(y)
fft.fft(y), fft.dct(table), fft.irfft2(fft.rfft2(table)), fft.fftshift(y)
ndimage.gaussian_filter(table, 1), ndimage.label(table > 0), ndimage.zoom(square, 2), ndimage.convolve(table, square)
out = np.zeros_like(table); before = out + 1; ndimage.uniform_filter(table, output=out); out * 2, before
ndimage.map_coordinates(table, square[:2]), ndimage.binary_dilation(table > 1), ndimage.sum_labels(y, labels, [0, 1])
special.erf(y), special.softmax(table, axis=1), special.logsumexp(y), special.jv(1, x), special.expit(y, out=x), x + 1
stats.norm.cdf(y), stats.ttest_ind(x, y)[:2], stats.linregress(x, y)[:2], stats.zscore(table), stats.rankdata(y)
stats.gaussian_kde(y)(x), stats.pearsonr(x, y)[0], stats.spearmanr(x, y)[0], stats.mode(labels)[0], stats.norm.fit(y)
stats.multivariate_normal(v, square).pdf(w), stats.entropy(w), stats.describe(y)[2:], stats.chi2_contingency(square)[0]
stats.norm.rvs(v, random_state=np.random.default_rng(0)), stats.binned_statistic(x, y)[0], stats.kstest(y, "norm")[0]
s = sparse.csr_matrix(square); s @ v, v @ s, s.dot(square), s[np.array([0, 2])].toarray(), s + square, s[v > 0].toarray()
s = sparse.coo_array((y, (labels, labels[::-1]))).tocsr(); s.toarray(), s @ v[:2], s.multiply(v[:2]).toarray()
s = sparse.diags([v, w[1:]], [0, 1]).tolil(); s[0, :] = w; s[np.array([1]), np.array([2])] = v[:1]; s.toarray()
s = sparse.csc_array(square); sparse.linalg.spsolve(s, v), sparse.linalg.cg(s, v)[0], sparse.linalg.splu(s).solve(v)
sparse.linalg.gmres(sparse.linalg.LinearOperator((4, 4), lambda p: square @ p), v)[0], sparse.csgraph.dijkstra(square)
spatial.KDTree(table).query(table[:3], 2), spatial.distance.cdist(table, table), spatial.ConvexHull(table).volume
spatial.Delaunay(table[:, :2]).simplices, spatial.transform.Rotation.from_rotvec(v[:3]).apply(table)
cluster.hierarchy.linkage(table), cluster.vq.vq(table, table[:2]), spatial.distance.squareform(x[:6])
scipy_io.savemat(file := io.BytesIO(), {"t": table, "v": v}); scipy_io.loadmat(file)["t"]
linear_model.LinearRegression().fit(table, y, sample_weight=x + 1).predict(table), metrics.r2_score(y, x)
linear_model.LogisticRegression().fit(table, labels).predict_proba(table), linear_model.Lasso(0.1).fit(table, y).coef_
ensemble.RandomForestClassifier(3, random_state=np.random.RandomState(0)).fit(table, labels).predict(table)
clustering.KMeans(2, init=table[:2], n_init=1).fit(table).labels_, clustering.DBSCAN(1).fit_predict(table)
decomposition.PCA(2).fit_transform(table), svm.SVC().fit(table, labels).decision_function(table)
neighbors.KNeighborsClassifier(3).fit(table, labels).score(table, labels), metrics.pairwise_distances(table)
preprocessing.StandardScaler(copy=False).fit_transform(table); table + 0
preprocessing.OneHotEncoder().fit_transform(labels[:, None]).toarray(), preprocessing.LabelEncoder().fit_transform(labels)
model_selection.train_test_split(table, y, stratify=labels, random_state=0)
[table[test] for _, test in model_selection.KFold(2).split(table)]
model_selection.cross_val_score(pipeline.make_pipeline(preprocessing.FunctionTransformer(np.tanh), svm.SVR()), table, y)
model_selection.GridSearchCV(linear_model.Ridge(), {"alpha": w}, cv=2).fit(table, y).best_score_
metrics.confusion_matrix(labels, y > 0), metrics.roc_curve(labels, y), metrics.classification_report(labels, y > 0)
pd.Series(y, index=x), pd.DataFrame(table, index=labels), pd.DataFrame({"x": x, "y": y}), pd.Index(labels), pd.array(y)
pd.DataFrame([v, w]), pd.DataFrame(list(table)), pd.Series([v, w]).map(len), pd.DataFrame({"x": x}, copy=False).sum()
frame[y > 0], frame.loc[y > 0, "x"], frame.iloc[labels], frame.iloc[labels, w[:1].astype(int)], frame.x[labels]
frame.loc[labels], frame.y[y > 0], frame.take(labels), frame.drop(labels), frame.index[y > 0], frame.reindex(labels)
frame["z"] = x * y; frame.loc[y > 0, "x"] = y[y > 0]; frame.insert(0, "k", labels); frame.sort_values("z").cumsum()
frame[["p", "q", "r"]] = table; frame.iloc[:, 0] = y; frame.index = x; frame.assign(s=x).describe()
frame.groupby(labels).mean(), frame.groupby([labels, y > 0]).y.sum(), frame.groupby("label").y.agg(np.mean)
frame.x + y, y * frame.x, y < frame.x, frame * table, table - frame, frame @ v[:3], y @ frame, frame.x.dot(y)
np.exp(frame), np.where(frame.y > 0, frame.x, y), np.mean(frame.x), np.array(frame), np.maximum(frame.x, y)
y[frame.y > 0], table[frame.label], np.corrcoef(frame.x, frame.y), np.column_stack([frame.x, y]), np.unique(frame.label)
y[:] = frame.x; y += frame.y; y, np.asarray(frame.x) * 2, frame.to_numpy() @ v[:3], np.clip(frame.y, 0, 1)
pd.cut(y, w - 2).codes, pd.qcut(y, 2).codes, pd.factorize(labels), pd.unique(labels), pd.crosstab(labels, y > 0)
pd.isna(y), pd.to_numeric(y), pd.get_dummies(labels), pd.Categorical(labels).codes, pd.to_datetime(labels, unit="D")
frame.y.where(y > 0, x), frame.label.isin(labels[:1]), frame.y.clip(-x, x), frame.y.quantile(w / 9), frame.mask(table > 0)
frame.y.rolling(3).apply(np.sum, raw=True), frame.apply(np.sum), frame.apply(lambda c: np.cumsum(np.array(c)))
pd.MultiIndex.from_arrays([labels, x]).to_frame(), frame.set_index(x).y.idxmax(), frame.x.searchsorted(v), frame.x.repeat(labels)
pd.Series(y).rolling(3).mean(), pd.Series(labels).value_counts(), pd.DataFrame(table).corr(), pd.Series(y).to_csv()
axes.plot(x, y, x, table), axes.scatter(x, y, c=y, s=x * 9), axes.fill_between(x, y, where=y > 0); pixels(axes)
axes.hist(y, bins=w - 2), axes.bar(w, v, yerr=w), axes.errorbar(x, y, x), axes.boxplot(table), axes.set_xticks(w); pixels(axes)
axes.figure.colorbar(axes.imshow(table, extent=w)), axes.contour(square), axes.quiver(square, square); pixels(axes)
axes.pcolormesh(*np.meshgrid(w, w), square), axes.streamplot(w, w, square, square.T, density=0.2); pixels(axes)
(line,) = axes.plot(x, y, color=w[:3] / 9); line.set_data(y, x); axes.set_xlim(w[:2]); axes.hist2d(x, y); pixels(axes)
axes = axes.figure.add_subplot(projection="3d"); axes.plot_surface(*np.meshgrid(w, w), square); axes.scatter(*table.T); pixels(axes)
matplotlib.colormaps["viridis"](x), matplotlib.colors.Normalize()(y).data, axes.transData.transform(table[:, :2])
""".strip().splitlines()
METHODS = ["CG", "L-BFGS-B", "TNC", "SLSQP", "Newton-CG"]
ODE_METHODS = ["RK45", "BDF", "LSODA"]


def pixels(axes):
    axes.figure.savefig(file := io.BytesIO(), format="raw")
    return file.getvalue()


def plain(value):
    """The value as what Python alone can compare."""
    if isinstance(value, (pd.DataFrame, pd.Series)):
        return [plain(value.index), plain(value.to_numpy())]
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    return plain(value.tolist()) if hasattr(value, "tolist") else value


def run(source):
    rng = np.random.RandomState(0)
    x, y, table = np.arange(20) / 16, rng.randn(20), rng.randn(20, 3)
    labels, square = np.arange(20) % 2, np.eye(4) * 4 + np.arange(4) * np.arange(4)[:, None] + 1
    names = {"x": x, "y": y, "table": table, "labels": labels, "square": square}
    names |= {"v": np.array([1.0, -2, 3, 5]), "w": np.arange(1.0, 5)}
    if "frame" in source:
        names["frame"] = pd.DataFrame({"x": x.tolist(), "y": y.tolist(), "label": labels.tolist()})
    if "axes" in source:
        names["axes"] = matplotlib.figure.Figure(figsize=(2, 2), dpi=40).add_subplot()
    names |= globals()
    *statements, expression = source.split("; ")
    try:
        exec("\n".join(statements), names)
        return plain(eval(expression, names))
    except Exception:
        return RuntimeError(traceback.format_exc(-4))


warnings.simplefilter("ignore")
with open(sys.argv[2], "wb") as results:
    pickle.dump(
        ("ndfuse" if hasattr(np.ones(1), "share") else "numpy", {source: run(source) for source in CALLS}), results
    )
