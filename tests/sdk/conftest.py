import pytest
from harness import World, clear_environment


@pytest.fixture(scope="session", autouse=True)
def clean_environment():
    clear_environment()


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def world(tmp_path):
    with World(tmp_path) as world:
        yield world
        assert world.model.ask({})["rejections"] == []
