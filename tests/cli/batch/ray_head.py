"""A one-node Ray cluster on loopback. It prints its address, and runs until its input closes."""

import sys

from ray._private.node import Node
from ray.cluster_utils import Cluster

# Even with usage statistics off, Ray's dashboard process asks cloud metadata services where it is running.
assert hasattr(Node, "start_api_server")
Node.start_api_server = lambda *arguments, **keywords: None


def start(attempts):
    """Ray gives its agents 15 seconds to start, which a busy machine can miss."""
    cluster = Cluster()
    try:
        cluster.add_node(
            node_ip_address="127.0.0.1",
            num_cpus=2,
            num_gpus=0,
            object_store_memory=100 * 2**20,
            include_dashboard=False,
            no_monitor=True,
            _system_config={"enable_worker_prestart": False, "prestart_worker_first_driver": False},
        )
    except Exception:
        if attempts == 1:
            raise
        return start(attempts - 1)
    return cluster


running = start(attempts=3)
try:
    print(running.address, flush=True)
    sys.stdin.read()
finally:
    running.shutdown()
