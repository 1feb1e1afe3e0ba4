import pytest

from foldeddbn import UserError
from foldeddbn.report import load_results
from invented import epochs, record


def test_empty_truncated_and_foreign_files_are_named(tmp_path):
    with pytest.raises(UserError, match=f"{tmp_path.name} holds no results"):
        load_results(tmp_path)
    result = record(tmp_path, "m", 1, epochs(mnist_cpu=8))
    for path in (result, result.with_suffix(".sidecar"), tmp_path / "benchmarks.json"):
        whole = path.read_text()
        for content in (whole[:-9], "[1]", '{"name": "foreign"}'):
            path.write_text(content)
            with pytest.raises(UserError, match=path.name):
                load_results(tmp_path)
        path.write_text(whole)
