"""The package as a user gets it, and the manual."""

import re
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from harness import ENVIRONMENT, ROOT, Daemon, run

MANUAL = (ROOT / "docs/python.md").read_text()

# Only the required packages can be imported.
PROGRAM = """
import sys
sys.modules.update(scipy=None, dask=None, ml_dtypes=None)
import linalgd
client = linalgd.Client(sys.argv[1])
print(linalgd.__file__, (client.resident([[1., 2], [3, 4]]) @ [1, 1]).sum().compute())
print(*linalgd.Collection(client, sys.argv[2]).search([1] * 7, 1)[0].shape)
try:
    client.array(1).astype("bfloat16")
except ImportError as error:
    print(error)
"""


def pip(command: str, *arguments: object) -> None:
    run(sys.executable, "-m", "pip", command, "--no-index", "--no-build-isolation", "--no-deps", "--no-cache-dir", *arguments)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installing(daemon: Daemon, tmp_path: Path, source: str) -> None:
    package = f"git+{ROOT.as_uri()}@{run('git', 'rev-parse', 'HEAD', cwd=ROOT).strip()}#subdirectory=python"
    if source == "wheel":
        pip("wheel", "--wheel-dir", tmp_path, ROOT / "python")
        [package] = tmp_path.glob("linalgd-*-py3-none-any.whl")
        assert all(name.startswith("linalgd") for name in zipfile.ZipFile(package).namelist())
    pip("install", "--target", site := tmp_path / "site", package)
    assert (site / "linalgd/py.typed").exists()

    folder = ROOT / "client/collection/testdata/format1/l2-float16"
    lines = run(sys.executable, "-c", PROGRAM, daemon.address, folder, cwd=tmp_path, env=ENVIRONMENT | {"PYTHONPATH": str(site)})
    assert lines.splitlines()[:2] == [f"{site / 'linalgd/__init__.py'} 10.0", "1"]
    assert "ml_dtypes" in lines.splitlines()[2]


def test_the_manual(
    binaries: Path, daemon: Daemon, tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture
) -> None:
    monkeypatch.chdir(tmp_path)
    environment = ENVIRONMENT | {"PATH": f"{binaries}:{ENVIRONMENT['PATH']}"}
    names: dict[str, object] = {}
    blocks = re.findall(r"```(\w+)\n(.*?)```", MANUAL, re.DOTALL)
    for language, code in blocks:
        if language == "python":
            exec(code.replace("localhost:7070", daemon.address), names)
            assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*\)  # (.*)", code)
        elif code.startswith("pip install"):  # which test_installing runs with no network
            assert code.split() == ["pip", "install", "./python"]
        else:
            run("bash", "-ec", code, env=environment)
    assert isinstance(names["ids"], np.ndarray)
