"""Starts llama-server and Ollama on loopback. `make test-servers` installs them, and runs this folder."""

import contextlib
import os
import socket
import subprocess
from pathlib import Path

import httpx
import psutil
import pytest

from spanfill.engine.models.supply.download import cached_folder, download
from spanfill.engine.models.supply.families import require_causal
from tests.engine.resident.support import wait_until
from tests.real_servers.conversion import convert
from tests.real_servers.models import CHECKPOINT, RESPELLED, TEMPLATES

TOOLS = Path(__file__).parents[2] / ".tools"


@contextlib.contextmanager
def running(command, port, route, folder, **variables):
    """Gives a client once `route` answers. What the server prints is kept in `folder`."""
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), **variables}
    with (
        (folder / "server.log").open("w") as log,
        psutil.Popen(list(map(str, command)), stdout=log, stderr=log, env=environment) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120) as client,
    ):

        def is_ready():
            assert server.poll() is None, f"the server ended; see {log.name}"
            with contextlib.suppress(httpx.ConnectError):
                return client.get(route).is_success

        try:
            wait_until(is_ready)
            yield client
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                for process in (*server.children(recursive=True), server):
                    process.kill()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture(scope="session")
def checkpoint():
    return cached_folder(CHECKPOINT) or download(CHECKPOINT, vet=require_causal)


@pytest.fixture(scope="session")
def files(checkpoint, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gguf")
    return {
        "plain": convert(checkpoint, folder / "plain.gguf"),
        "marked": convert(checkpoint, folder / "marked.gguf", RESPELLED),
    }


@pytest.fixture(scope="session")
def llama_cpp(files, tmp_path_factory):
    """Gives the client of a server with that file."""
    with contextlib.ExitStack() as stack:
        clients = {}

        def start(name, *flags):
            if (name, flags) not in clients:
                port, folder = free_port(), tmp_path_factory.mktemp("llama")
                command = [TOOLS / "llama.cpp/bin/llama-server", "--model", files[name], "--offline", *flags]
                command += ["--host", "127.0.0.1", "--port", port, "--threads", 1, "--ctx-size", 4096]
                clients[name, flags] = stack.enter_context(running(command, port, "/health", folder))
            return clients[name, flags]

        yield start


@pytest.fixture(scope="session")
def ollama(files, tmp_path_factory):
    port, folder, program = free_port(), tmp_path_factory.mktemp("ollama"), TOOLS / "ollama/bin/ollama"
    variables = {"OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1", "HOME": str(folder)}
    with running([program, "serve"], port, "/api/version", folder, **variables) as client:
        for name, (file, template) in TEMPLATES.items():
            lines = [f"FROM {files[file]}", f'TEMPLATE """{template}"""', "PARAMETER num_thread 1"]
            (folder / "Modelfile").write_text("\n".join(lines))
            made = subprocess.run([program, "create", name], cwd=folder, env=variables, capture_output=True)
            assert made.returncode == 0, made.stderr[-300:]
        yield client
