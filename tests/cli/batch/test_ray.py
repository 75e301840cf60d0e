import contextlib
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from spanfill.cli.batch.cluster import actor_layout
from spanfill.cli.batch.worker import RunOptions
from spanfill.engine.files.settings import Settings
from tests.cli.batch.common import BROKEN, command

LOOPBACK_ONLY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name, what keeps Ray to loopback everywhere
}
# The driver logs each write, and waits before the fifth until it is told to go on.
WATCH_WRITES = """
import os
writes, real = [], os.replace
def replace(draft, path):
    if path.endswith(".json"):
        writes.append(path)
        os.write(2, f"write {os.path.basename(path)}\\n".encode())
        if len(writes) == 5:
            sys.stdin.readline()
    real(draft, path)
os.replace = replace
"""


@pytest.fixture
def cluster(monkeypatch):
    for name, value in LOOPBACK_ONLY.items():
        monkeypatch.setenv(name, value)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:  # short, for Ray's sockets
        monkeypatch.setenv("RAY_TMPDIR", folder)
        start = [sys.executable, "-P", str(Path(__file__).with_name("ray_head.py"))]
        with subprocess.Popen(start, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as head:
            yield head.stdout.readline().decode().strip(), psutil.Process(head.pid)


def kill_actors(head):
    """All of them: the loss of one that is still starting costs no file, and is not reported."""
    for child in head.children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            if "RepairAc" in child.name():
                child.kill()


def test_a_killed_worker_loses_no_file_and_none_is_written_twice(cluster, write):
    address, head = cluster
    assert address.startswith("127.0.0.1:")
    paths = [write(f"file{number:03}.json", f"[{number}, 2,]\n") for number in range(100)]
    write("yaml.py", "raise SystemExit('a worker imported a file of the project')\n")
    arguments = command(
        "--fix", "--no-model", "--ray", address, "--output-format", "json", before=WATCH_WRITES
    )
    with tempfile.TemporaryFile() as report:
        pipes = {"stdin": subprocess.PIPE, "stdout": report, "stderr": subprocess.PIPE}
        with subprocess.Popen(arguments, text=True, **pipes) as driver:
            log = []
            while "write file004.json" not in "".join(log):
                log.append(driver.stderr.readline())
                assert log[-1], log
            kill_actors(head)
            driver.stdin.close()
            log += driver.stderr
        assert driver.returncode == 0, log
        report.seek(0)
        entries = json.load(report)["files"]
    assert "a Ray worker died" in "".join(log)
    # The warning comes from another thread, so a write may be logged on its line.
    assert re.findall(r"write (\S+\.json)", "".join(log)) == [path.name for path in paths]
    assert [(entry["path"], entry["status"]) for entry in entries] == [(path.name, "fixed") for path in paths]
    assert [path.read_text() for path in paths] == [f"[{number}, 2]\n" for number in range(100)]


def test_the_rows_of_a_data_set_come_back_in_order(cluster, tree):
    rows = "".join(json.dumps({"reply": f"[{number}, 2{',' * (number % 2)}]"}) + "\n" for number in range(40))
    flags = ("--field", "reply", "--language", "json", "--fix", "--no-model", "--ray", cluster[0])
    run = subprocess.run(command("-", *flags), input=rows, capture_output=True, text=True)
    assert run.stdout == rows.replace(",]", "]") and "40 rows: 20 valid, 20 fixed, 0 left." in run.stderr


def test_a_wrong_address_is_refused_at_once(repair, write, monkeypatch):
    monkeypatch.setattr(os, "environ", {**os.environ, **LOOPBACK_ONLY})
    path = write("a.py", BROKEN)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        run = repair("--fix", "--ray", f"127.0.0.1:{deaf.getsockname()[1]}")
    assert run.code == 2 and "no cluster answers" in run.err and path.read_text() == BROKEN
    assert "HOST:PORT" in repair("--ray", "local").err
    monkeypatch.setitem(sys.modules, "ray", None)
    assert ".[ray]" in repair("--ray", "auto").err


@pytest.mark.parametrize(
    ("resources", "plan", "layout"),
    [
        ([{"CPU": 16}, {"CPU": 9}, {}], RunOptions(Settings()), (6, {"num_cpus": 4})),
        ([{"CPU": 2}], RunOptions(Settings()), (1, {"num_cpus": 2})),
        ([{"CPU": 8, "GPU": 2}], RunOptions(Settings()), (2, {"num_cpus": 1, "num_gpus": 1})),
        ([{"CPU": 8, "GPU": 1}], RunOptions(Settings(device="cpu")), (2, {"num_cpus": 4})),
        ([{"CPU": 8, "GPU": 1}], RunOptions(Settings(), use_model=False), (8, {"num_cpus": 1})),
    ],
)
def test_actors_fit_the_cluster(resources, plan, layout):
    nodes = [{"Alive": True, "Resources": node} for node in resources]
    assert actor_layout([*nodes, {"Alive": False, "Resources": {"CPU": 64}}], plan) == layout
