import contextlib
import os
import signal
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, Daemon, run

import linalgd


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--record", action="store_true", help="add new public names to the baseline")


def pytest_configure() -> None:
    # A shell's background job starts with SIGINT ignored, and some tests send it.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def binaries(pytestconfig: pytest.Config) -> Path:
    folder = pytestconfig.cache.mkdir("bin")  # where Go need not link them again
    run(
        "go", "build", "-o", f"{folder}{os.sep}", "./cmd/linalgd", "./cmd/linalgctl", "./python/tests/testdata/affinity", cwd=ROOT
    )
    return folder


@pytest.fixture
def start(binaries: Path) -> Iterator[Callable[..., Daemon]]:
    """Starts daemons that last for one test."""
    with contextlib.ExitStack() as stack:

        def start(*flags: object, **options: str) -> Daemon:
            daemon = Daemon(binaries, *flags, **options)
            stack.callback(daemon.kill)
            return daemon

        yield start


@pytest.fixture(scope="session")
def daemon(binaries: Path) -> Iterator[Daemon]:
    daemon = Daemon(binaries, "--memory-limit", "1GiB", "--no-screen")  # which would change a repeated search's low bits
    yield daemon
    daemon.kill()


@pytest.fixture(scope="session")
def client(daemon: Daemon) -> Iterator[linalgd.Client]:
    with linalgd.Client(daemon.address, timeout=120) as client:
        yield client


@pytest.fixture
def rng() -> np.random.Generator:
    return np.random.default_rng(1)
