import os
from contextlib import ExitStack

import pytest
from harness import Model
from outside import SCRIPT


@pytest.fixture(scope="session", autouse=True)
def clean_environment(tmp_path_factory):
    """Compose and Helm read the caller's variables and home folder, which may lead to real keys and clusters."""
    kept = {name: os.environ[name] for name in ["PATH", "KUBECONFIG", "CONTAINERD_NAMESPACE"] if name in os.environ}
    with pytest.MonkeyPatch.context() as patch:
        for name in set(os.environ) - set(kept):
            patch.delenv(name)
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="module")
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture(scope="module")
def model(cleanup):
    return Model(SCRIPT, cleanup)
