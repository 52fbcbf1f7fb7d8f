"""A pytest plugin for the sanitized build, whose allocator can deadlock in a forked child."""

import pytest

from fastfeat.corpus import runner


@pytest.fixture(scope="session", autouse=True)
def _jobs_run_on_threads():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runner, "can_fork", lambda: False)
        yield
