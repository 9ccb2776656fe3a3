import pytest
from typer.testing import CliRunner

from drift_lib import DriftError, UserError
from drift_lib.cli import app
from tests.incidents.timeline import INPUTS, Timeline
from tests.schedule import mishaps


@pytest.fixture
def server():
    with mishaps.receiver() as receiving:
        yield receiving


@pytest.fixture
def shop(tmp_path, server):
    return Timeline(tmp_path, **INPUTS, **server.settings)


@pytest.fixture
def drift():
    """Runs the command, and gives its exit status and all that it printed."""

    def invoke(*arguments):
        done = CliRunner().invoke(app, list(map(str, arguments)))
        if isinstance(done.exception, DriftError):
            return 2 if isinstance(done.exception, UserError) else 1, done.output + str(done.exception)
        if done.exception and not isinstance(done.exception, SystemExit):
            raise done.exception
        return done.exit_code, done.output

    return invoke


@pytest.fixture
def cron(shop, drift, set_clock):
    """Runs `drift run` on the morning after a day."""

    def run(number):
        set_clock(mishaps.morning_after(number))
        return drift("run", shop.file)

    return run
