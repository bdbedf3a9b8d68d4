"""Run the schedule under Prefect. A schedule fires only on a real server, so one is started if none is configured."""

import asyncio
import logging
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import FrameType

from scorewatch.configs.errors import ConfigError, ScorewatchError
from scorewatch.configs.schema import Config
from scorewatch.flows.prefect_setup import api_url, turn_telemetry_off
from scorewatch.warehouse.feed import digest

log = logging.getLogger(__name__)
LOOPBACK = "127.0.0.1"
USUAL_PORT = 4200
SECONDS_TO_START, SECONDS_TO_STOP = 120, 15


def serve(config: Config, port: int | None = None) -> None:
    """Serve until interrupted or terminated."""
    for stop in (signal.SIGTERM, signal.SIGINT, *([signal.SIGHUP] if sys.platform != "win32" else [])):
        if signal.getsignal(stop) != signal.SIG_IGN or stop == signal.SIGINT:  # nohup stays in force
            signal.signal(stop, _interrupt)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        url = api_url() or stack.enter_context(local_server(config.folder / ".prefect", port))
        _poll(config, url)


@contextmanager
def local_server(home: Path, port: int | None = None) -> Iterator[str]:
    """A Prefect server on loopback, with its database in `home`. Yields the URL of its API."""
    turn_telemetry_off()
    port = _free_port(port)
    url, log_file = f"http://{LOOPBACK}:{port}", home / "server.log"
    settings = {
        "PREFECT_HOME": str(home),
        "PREFECT_API_URL": f"{url}/api",
        "PREFECT_UI_STATIC_DIRECTORY": str(home / "ui"),
    }
    command = [sys.executable, "-m", "prefect", "server", "start", "--host", LOOPBACK, "--port", str(port)]
    try:
        home.mkdir(parents=True, exist_ok=True)
        output = log_file.open("wb")
    except OSError as error:
        raise ScorewatchError(
            f"Cannot keep a Prefect server's data in {home}: {error.strerror}. "
            "Make that folder writable, or set PREFECT_API_URL to a server that runs."
        ) from error
    with output:
        server = subprocess.Popen(
            command, env=os.environ | settings, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
    try:
        _await_health(server, f"{url}/api/health", log_file)
        log.info("Started a Prefect server. Its UI is at %s", url)
        yield f"{url}/api"
    finally:
        server.terminate()
        try:
            server.wait(SECONDS_TO_STOP)
        except subprocess.TimeoutExpired:
            server.kill()
            server.wait()


def _poll(config: Config, url: str) -> None:
    from scorewatch.flows.prefect_flows import check_server, run_flow  # isort: skip (it sets up Prefect's import)

    from prefect.runner import Runner
    from prefect.schedules import Cron
    from prefect.settings import PREFECT_API_URL, temporary_settings
    from prefect.types.entrypoint import EntrypointType

    async def poll() -> None:
        runner = Runner(name="scorewatch", limit=1)
        await runner.aadd_flow(
            run_flow,
            # Two projects on one server must not overwrite each other's deployment.
            name=f"{''.join(filter(str.isalnum, config.folder.name))}-{digest(str(config.path.resolve())) % 16**6:06x}",
            schedule=Cron(config.schedule, timezone=config.timezone),
            parameters={"config": str(config.path)},
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        log.info('Running on the schedule "%s" in %s. Stop with Ctrl-C.', config.schedule, config.timezone)
        await runner.start()

    with temporary_settings({PREFECT_API_URL: url}):
        check_server()
        asyncio.run(poll())


def _free_port(wanted: int | None) -> int:
    for port in (USUAL_PORT, 0) if wanted is None else (wanted,):
        with suppress(OSError), socket.create_server((LOOPBACK, port)) as probe:
            return int(probe.getsockname()[1])
    raise ConfigError(f"Port {wanted} is in use. Choose another with --port.")


def _await_health(server: subprocess.Popen[bytes], url: str, log_file: Path) -> None:
    deadline, direct = time.monotonic() + SECONDS_TO_START, urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), direct.open(url, timeout=2):
            return
        time.sleep(0.2)
    raise ScorewatchError(f"The Prefect server did not start. See {log_file} for the cause.")


def _interrupt(number: int, frame: FrameType | None) -> None:
    raise KeyboardInterrupt
