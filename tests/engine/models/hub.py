"""A model hub on loopback, with one repository, that fails in the ways a test asks for."""

import functools
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HUB_ID = "toy/dream"
_COMMIT = "1" * 40


class Hub(ThreadingHTTPServer):
    def __init__(self, folder, hub_id=HUB_ID):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.hub_id, self.offsets = hub_id, []  # of the transfers that began in mid-file
        self.files = {path.name: path.read_bytes() for path in folder.iterdir()}
        self.fetched, self.user_agents, self.sends_ranges = [], set(), True
        self.faults = {}  # file name -> "cut", "drop" or "corrupt", for each of its next transfers
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()

    def tag(self, name):
        git_id, sha256 = _hashes(self.files[name])
        return sha256 if name.endswith(".safetensors") else git_id


@functools.lru_cache(maxsize=8)
def _hashes(content):
    git_id = hashlib.sha1(b"blob %d\0" % len(content))
    git_id.update(content)
    return git_id.hexdigest(), hashlib.sha256(content).hexdigest()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, self.path.partition("?")[0]
        name = path.rpartition("/")[2]
        hub.user_agents.add(self.headers["User-Agent"])
        if hub.hub_id not in path:
            self._send(b"", 404, {"X-Error-Code": "RepoNotFound"})
        elif "/tree/" in path:  # as on some mirrors
            self._send(b"", 404)
        elif path.startswith("/api/"):
            siblings = [{"rfilename": name} for name in hub.files]
            self._send(json.dumps({"id": hub.hub_id, "sha": _COMMIT, "siblings": siblings}).encode())
        elif self.command == "GET" and name.endswith(".safetensors") and not path.startswith("/store/"):
            self._send(b"", 302, {"Location": f"/store{path}"})  # as the hub sends weights from elsewhere
        else:
            content, fault = hub.files[name], None
            if self.command == "GET":
                hub.fetched.append(name)
                fault = hub.faults[name].pop() if hub.faults.get(name) else None
            if fault == "corrupt":
                content = content[:-1] + bytes([content[-1] ^ 1])
            headers = {"ETag": hub.tag(name), "X-Repo-Commit": _COMMIT}
            start = int(self.headers.get("Range", "0").removeprefix("bytes=").partition("-")[0])
            if start := start * hub.sends_ranges:
                hub.offsets.append(start)
                headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
            rest = memoryview(content)[start:]
            self._send(rest, 206 if start else 200, headers, {"cut": len(rest) // 2, "drop": 0}.get(fault))

    do_HEAD = do_GET

    def _send(self, content, status=200, headers=(), sent=None):
        self.send_response(status)
        for header in {"Content-Length": str(len(content)), **dict(headers)}.items():
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content[:sent])

    def log_message(self, *_):
        pass
