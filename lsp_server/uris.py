"""What a document's URI says. Editors spell one URI in several ways, and not every URI is a file."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

CELL_SCHEME = "vscode-notebook-cell"
_PARTS = re.compile(r"(?:([^:/?#]+):)?(?://([^/?#]*))?([^?#]*)(.*)", re.DOTALL)
_DRIVE = re.compile(r"^/[A-Za-z]:")


def key_of(uri: str) -> tuple[str, str, str, str]:
    """(scheme, host, path, the rest), the same for every spelling of the URI."""
    parts = _PARTS.fullmatch(uri)
    assert parts is not None  # every part is optional
    scheme, host, path, rest = (unquote(part or "", errors="surrogateescape") for part in parts.groups())
    host = "" if host == "localhost" else host
    return scheme.lower(), host, _DRIVE.sub(lambda drive: drive[0].lower(), path), rest


def name_of(uri: str) -> Path | None:
    """The path in a URI of any scheme: an old revision of a secret file is a secret too."""
    scheme, host, path, _ = key_of(uri)
    if not path.strip("/") or "\0" in path:
        return None
    if scheme == "file" and host:
        return Path(f"//{host}{path}")
    return Path(path[1:] if os.name == "nt" and _DRIVE.match(path) else path)


def path_of(uri: str) -> Path | None:
    """The file on this machine, if there is one. A notebook cell's is its notebook."""
    name = name_of(uri)
    return name if name and name.is_absolute() and key_of(uri)[0] in ("file", CELL_SCHEME) else None
