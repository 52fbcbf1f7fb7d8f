"""A pytest plugin for the sanitized build, whose allocator can deadlock in a forked child."""

import pytest

from fastfeat.corpus import workers


@pytest.fixture(scope="session", autouse=True)
def _jobs_run_on_threads():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workers, "can_fork", lambda: False)
        yield
