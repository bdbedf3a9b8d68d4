"""A real PostgreSQL and a real S3-compatible store, on loopback. `make programs` installs them."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

from adbc_driver_postgresql import dbapi
from pyarrow import fs

PASSWORD = "hunter2-s3cret"
KEY, SECRET, BUCKET = "dummy-key", "dummy-secret", "models"


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def eventually(find, seconds=120):
    """Ask quickly at first, to catch what passes, and then less and less often."""
    started = time.monotonic()
    while not (found := find()):
        waited = time.monotonic() - started
        assert waited < seconds
        time.sleep(0.01 + waited / 500)
    return found


@contextmanager
def postgres():
    """Yields a URL."""
    programs = _program("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin"))).resolve().parent
    user = {"user": "nobody"} if os.geteuid() == 0 else {}  # the server refuses to run as root
    [port] = free_ports(1)
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, **user)
        options = ["--username=ada", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale"]
        subprocess.run(
            [programs / "initdb", "--no-sync", *options, "data"],
            cwd=folder,
            check=True,
            stdout=subprocess.DEVNULL,
            **user,
        )
        settings = ["--listen_addresses=127.0.0.1", f"--port={port}", "--unix_socket_directories=", "--fsync=off"]
        url = f"postgresql://ada:{PASSWORD}@127.0.0.1:{port}/postgres"
        with _running(
            [programs / "postgres", "-D", "data", *settings],
            folder,
            lambda: execute(url, "SELECT 1"),
            signal.SIGQUIT,
            **user,
        ):
            yield url


def execute(url, *statements, **tables):
    """Store frames as tables, and then run statements."""
    with dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        for table, rows in tables.items():
            cursor.adbc_ingest(table, rows.to_arrow(), mode="replace")
        for statement in statements:
            cursor.execute(statement)


@contextmanager
def s3():
    """Yields a file system with BUCKET in it. Meanwhile the environment points every AWS client at it."""
    weed = _program("weed", Path(__file__).parents[1] / ".venv/seaweedfs/bin")
    names = [f"{server}.port{kind}" for server in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    environment = {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": endpoint,
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with tempfile.TemporaryDirectory(prefix="s3-") as folder, mock.patch.dict(os.environ, environment):
        user = {"name": "ada", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
        Path(folder, "users.json").write_text(json.dumps({"identities": [user]}))
        command = [weed, "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
        command += ["-s3", "-s3.config=users.json", "-s3.port.iceberg=0", "-s3.iam=false"]
        command += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock", "-master.peers=none"]
        command += ["-master.volumeSizeLimitMB=256", "-volume.max=32", "-volume.minFreeSpace=0"]
        command += [f"-{name}={port}" for name, port in ports.items()]
        store = fs.S3FileSystem(endpoint_override=endpoint, region="us-east-1", allow_bucket_creation=True)

        def ready():
            socket.create_connection(("127.0.0.1", ports["s3.port"])).close()
            store.create_dir(BUCKET)
            with store.open_output_stream(f"{BUCKET}/ready") as stream:
                stream.write(b"ready")

        with _running(command, folder, ready, signal.SIGKILL):
            yield store


def _program(name, *folders):
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, folders)]))
    assert found, f"{name} is not installed. Run: make programs"
    return Path(found)


@contextmanager
def _running(command, folder, ready, stop, **options):
    log, deadline = Path(folder, "log"), time.monotonic() + 120
    with (
        log.open("w") as output,
        subprocess.Popen(command, cwd=folder, stdout=output, stderr=output, **options) as server,
    ):
        try:
            while True:
                try:
                    ready()
                    break
                except OSError, dbapi.Error:
                    assert server.poll() is None, log.read_text()
                    assert time.monotonic() < deadline, log.read_text()
                    time.sleep(0.1)
            yield
        finally:
            server.send_signal(stop)
