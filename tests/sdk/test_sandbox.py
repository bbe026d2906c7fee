"""The official Python SDK, with its agent in a container."""

import pytest
from harness import DONE, use

IMAGE = {"sandbox-image": "fleet-test:tools"}


@pytest.mark.parametrize(
    "options",
    [
        {"permission_mode": "bypassPermissions", "extra_args": IMAGE},
        {"allowed_tools": ["Bash"], "extra_args": IMAGE | {"sandbox": "docker"}},
        {"allowed_tools": ["Bash"], "sandbox": {"enabled": True}, "extra_args": IMAGE},
    ],
    ids=["bypass", "flag", "option"],
)
async def test_commands_run_in_a_container_and_their_changes_come_back(world, options):
    world.script(use("Bash", command="ls /.fleet >>notes.txt"), DONE)
    assert (await world.query(**options)).error is None
    assert (world.work / "notes.txt").read_text() == "alpha\nbeta\nfleet-guest\n"
