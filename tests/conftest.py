"""Fixtures for all tests. launch.py starts programs; harness.py runs lists of products."""

import pytest

pytest.register_assert_rewrite("harness", "launch", "matrices", "package")

import launch  # noqa: E402 (its assertions are rewritten only if it is imported after that)
from package import backend, rg  # noqa: E402, F401


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a GPU and a build with CUDA")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """Under ROWGEMM_REQUIRE_GPU=1, turns a skipped GPU test into a failure."""
    report = (yield).get_result()
    if launch.REQUIRE_GPU and report.skipped and item.get_closest_marker("gpu"):
        reason = str(report.longrepr)
        if launch.NOT_CUDA_AWARE not in reason:
            report.outcome, report.longrepr = "failed", f"ROWGEMM_REQUIRE_GPU=1, but {reason}"


@pytest.fixture
def setting(request):
    """The launch.Setting that launch.on gave the test, which is skipped if it cannot run here."""
    request.param.require()
    return request.param
