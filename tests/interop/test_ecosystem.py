"""Other libraries, given tensors. Each is the real package."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import cltensor as ct
from support import assert_close, assert_equal, pair, run_python, sample

EXAMPLES = Path(__file__).parents[2] / "examples"

pytestmark = pytest.mark.filterwarnings("error::cltensor.HostFallbackWarning")


def test_matplotlib():
    axes = pytest.importorskip("matplotlib.figure").Figure().add_subplot()
    host, x = pair(sample((5, 4)))
    (line,) = axes.plot(x[0], x[1])
    image = axes.imshow(x)
    axes.figure.draw_without_rendering()
    np.testing.assert_array_equal(line.get_xydata(), host[:2].T)
    np.testing.assert_array_equal(image.get_array(), host)


def test_pandas():
    pandas = pytest.importorskip("pandas")
    host, x = pair(sample(5))
    series = pandas.Series(x)
    pandas.testing.assert_series_equal(series, pandas.Series(host))
    assert_equal(ct.asarray(series[1:]), host[1:])


def test_einops():
    einops, api = pytest.importorskip("einops"), pytest.importorskip("einops.array_api")
    host, x = pair(sample((2, 4, 6)))
    for name, arguments in [
        ("rearrange", ["b (h two) w -> (b w) h two"]),
        ("reduce", ["b h (w two) -> h w", "max"]),
        ("repeat", ["b h w -> b (two h) w"]),
    ]:
        result = getattr(api, name)(x, *arguments, two=2)
        assert isinstance(result, ct.Tensor)
        assert_equal(result, getattr(einops, name)(host, *arguments, two=2))


@pytest.mark.parametrize(
    "code",
    [
        "a - a.mean('x')",
        "np.exp(a).sum('y')",
        "a.std()",
        "a.T.sel(x=20)",
        "a.isel(x=[2, 0])",
        "a.rolling(x=2).mean()",
        "a.where(a > 0, 0)",
        "xarray.concat([a, a], 'y')",
    ],
)
def test_xarray(code):
    xarray = pytest.importorskip("xarray")
    expected, result = (
        eval(
            code,
            {
                "np": np,
                "xarray": xarray,
                "a": xarray.DataArray(data, {"x": [10, 20, 30]}, ("y", "x")),
            },
        )
        for data in pair(sample((2, 3)))
    )
    assert isinstance(result.data, ct.Tensor)
    assert result.dims == expected.dims
    assert_close(result.data, expected.data)


def test_scipy_and_scikit_learn():
    """In a process of its own, as SciPy reads its variable when it is imported."""
    pytest.importorskip("sklearn")
    code = """
        import warnings
        import numpy as np, sklearn, cltensor as ct
        from scipy import special, stats
        from sklearn import metrics
        from sklearn.decomposition import PCA
        from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
        from sklearn.linear_model import Ridge

        warnings.simplefilter("error", ct.HostFallbackWarning)
        sklearn.set_config(array_api_dispatch=True)
        rng = np.random.default_rng(0)
        c = rng.integers(0, 3, 60)
        x = (rng.standard_normal((60, 4)) * [4, 3, 2, 1] + c[:, None]).astype("float32")
        y = x.sum(axis=1)

        def arrays(x, y, c):
            yield special.logsumexp(x, axis=1)
            yield stats.zscore(x)
            yield PCA(2, svd_solver="full").fit_transform(x)
            yield Ridge(solver="svd").fit(x, y).predict(x)
            yield LDA().fit(x, c).predict_proba(x)
            yield metrics.pairwise.cosine_similarity(x)

        def scores(x, y, c):
            yield metrics.accuracy_score(c, LDA().fit(x, c).predict(x))
            yield metrics.r2_score(y, x[:, 0])
            yield metrics.mean_squared_error(y, x[:, 0])

        tensors = [ct.asarray(each) for each in (x, y, c)]
        for ours, numpys in zip(arrays(*tensors), arrays(x, y, c), strict=True):
            assert isinstance(ours, ct.Tensor)
            np.testing.assert_allclose(ours, numpys, rtol=1e-3, atol=1e-3)
        np.testing.assert_allclose(list(scores(*tensors)), list(scores(x, y, c)), rtol=1e-4)
    """
    run_python(code, environment={"SCIPY_ARRAY_API": "1"})


@pytest.mark.parametrize(
    "code",
    [
        "np.exp(x) + x[::-1]",
        "x.sum(axis=0)",
        "x.mean()",
        "x.max(axis=1)",
        "x.std(axis=0)",
        "x.T @ x",
        "x.dot(x.T)",
        "np.concatenate([x, x])[3:11]",
    ],
)
def test_dask_chunks_stay_tensors(code):
    da = pytest.importorskip("dask.array")
    import cltensor.dask  # noqa: F401

    host, x = pair(sample((8, 6)))
    result = eval(code, {"np": np, "x": da.from_array(x, chunks=4)}).compute()
    assert isinstance(result, ct.Tensor)
    assert_close(result, eval(code, {"np": np, "x": host}))


@pytest.mark.parametrize("method", ["linear", "nearest"])
def test_dask_merges_the_percentiles_of_tensors(method):
    da = pytest.importorskip("dask.array")
    import cltensor.dask  # noqa: F401

    expected, result = (
        da.percentile(da.from_array(data, chunks=5), [10, 50], method).compute()
        for data in pair(sample(20))
    )
    assert isinstance(result, ct.Tensor)
    assert_close(result, expected, rtol=1e-5)


def test_dask_knows_a_chunks_size():
    assert 4000 <= pytest.importorskip("dask.sizeof").sizeof(ct.zeros(1000, "int32")) < 5000


def test_a_cluster_works_on_more_than_its_devices_hold(monkeypatch, capsys):
    pytest.importorskip("distributed")
    monkeypatch.setattr(sys, "argv", ["cluster.py", "--limit", "1"])
    runpy.run_path(str(EXAMPLES / "cluster.py"))["main"]()
    report = capsys.readouterr().out
    assert "3 MiB of data" in report
    assert (report.count(" works on "), report.count(": a Tensor of shape")) == (2, 3)


def test_a_worker_fetches_no_more_at_once_than_its_device_holds():
    distributed = pytest.importorskip("distributed")
    import cltensor.dask

    limit = {"CLTENSOR_MEMORY_LIMIT": str(1 << 20)}
    options = dict(threads_per_worker=1, host="127.0.0.1", dashboard_address=None, env=limit)
    cluster = distributed.LocalCluster(n_workers=2, **options)
    with cluster, distributed.Client(cluster) as client:
        first, second = cltensor.dask.assign_devices(client)
        chunks = client.map(lambda i: ct.full(20_000, i, "int32"), range(30), workers=[first])
        distributed.wait(chunks)
        sums = client.map(lambda chunk: chunk.sum().item(), chunks, workers=[second])
        assert [each.result(timeout=120) for each in sums] == [20_000 * i for i in range(30)]


def test_the_tour_runs(tmp_path, monkeypatch):
    nbformat, nbclient = pytest.importorskip("nbformat"), pytest.importorskip("nbclient")
    pytest.importorskip("ipykernel")
    pytest.importorskip("matplotlib")
    monkeypatch.setenv("PYTHONPATH", str(Path(ct.__file__).parents[1]))
    notebook = nbformat.read(EXAMPLES / "tour.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=tmp_path, timeout=120)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert {"text/html", "image/png"} <= {kind for each in outputs for kind in each.get("data", {})}
