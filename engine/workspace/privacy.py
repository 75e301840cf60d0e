"""Decides, by name alone, which files are never read: secrets, and what the user excludes."""

import fnmatch
import functools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath

from pathspec import GitIgnoreSpec

from spanfill.engine.settings import FILE_NAME
from spanfill.engine.syntax.languages import language_for_path

# fmt: off
SECRET_FILES = (
    ".env", ".env[._~-]*", "*.env", "*.env.local", ".envrc", ".flaskenv", ".dev.vars", ".dev.vars.*",
    "*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.keytab", "*.kdbx",
    "*.gpg", "*.asc", "*.ovpn", "id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*",
    ".netrc", "_netrc", ".authinfo", ".npmrc", ".yarnrc.yml", ".pypirc", ".pgpass", ".my.cnf", ".htpasswd",
    ".git-credentials", ".s3cfg", ".boto", ".dockercfg", ".vault-token", ".vault_pass*", ".*_history",
    "kubeconfig", "*.kubeconfig", "*.tfvars", "*.tfvars.json", "*.tfstate", "*.tfstate.*",
    "auth.json", "token.json", "service*account*.json", "*adminsdk*.json", "local.settings.json",
    "secrets.py", "secrets.sh", "secrets.h", "*_secrets.h", "wp-config.php",
)
SECRET_FOLDERS = (".ssh", ".gnupg", ".aws", ".azure", ".kube", ".password-store", ".secrets", ".envs")
# fmt: on
SECRET = "its name marks it as a secret file"

_SECRET_FILE = re.compile("|".join(map(fnmatch.translate, SECRET_FILES)))
_SECRET_PLACE = re.compile(r"/(?:\.docker/config\.json$|\.config/gcloud/|\.config/gh/hosts\.yml$)")
# These words mark data as secret, but not code: `credentials.go` handles secrets and holds none.
_SECRET_WORD = re.compile(
    r"(?<![a-z])(?:secrets?|credentials?|passwords?|(?:api|private)[_-]?keys?)(?![a-z])"
)
_SECRET_DATA_FOLDERS = frozenset({"secrets", "credentials"})
_DATA_LANGUAGES = frozenset({"json", "jsonl", "yaml", "toml", "plaintext"})
_DATA_SUFFIXES = frozenset({"", ".ini", ".cfg", ".conf", ".properties", ".xml", ".csv", ".enc", ".plist"})
_BACKUP_SUFFIX = re.compile(r"(?:~|\.(?:bak|backup|old|orig|save|swp|tmp))+$")
_ALTERNATIVES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_MAX_LINKS = 40


def hidden_reason(path: Path, roots: Sequence[Path], exclude: Sequence[str]) -> str:
    """Why the file must not be read, or "" if it may be. A link is hidden if anything it leads through is."""
    for spelling in _spellings(path):
        if is_secret(spelling):
            return SECRET
        if exclude and (glob := excluding_glob(spelling, glob_bases(spelling.parent, roots), exclude)):
            return f"it matches `{glob}` in the `exclude` setting"
    return ""


def is_secret(path: PurePath) -> bool:
    """Links are not followed."""
    text = path.as_posix().lower()
    *folders, name = text.split("/")
    name = _BACKUP_SUFFIX.sub("", name)
    if _SECRET_FILE.match(name) or _SECRET_PLACE.search(text) or any(f in SECRET_FOLDERS for f in folders):
        return True
    if not _SECRET_WORD.search(name) and _SECRET_DATA_FOLDERS.isdisjoint(folders[-2:]):
        return False
    language = language_for_path(path.name)
    if language is None:
        suffix = PurePath(name).suffix
        language = language_for_path(name)
        if suffix in _DATA_SUFFIXES or _SECRET_WORD.search(suffix):
            return True
    return language is not None and language.id in _DATA_LANGUAGES


def glob_bases(folder: Path, roots: Sequence[Path]) -> list[Path]:
    """The folders that a glob may be relative to: the roots above `folder`, and the project around it."""
    above = (folder, *folder.parents)
    spellings = {Path(spell(root)) for root in roots for spell in (os.path.abspath, _real_path)}
    bases = [parent for parent in above if parent in spellings]
    if not bases:
        return list(above)
    project = next((parent for parent in above if is_project(parent)), None)
    return [*bases, project] if project and project not in bases else bases


def excluding_glob(path: Path, bases: Sequence[Path], exclude: Sequence[str], folder: bool = False) -> str:
    """The first glob that matches. Letter case is ignored, as many file systems ignore it."""
    absolute = path.as_posix().lower() + ("/" if folder else "")
    relative = [absolute[len(base.as_posix().lower().rstrip("/")) + 1 :] for base in bases]
    for glob in exclude:
        spec, is_absolute = _compiled(glob)
        if any(map(spec.match_file, [*relative, absolute] if is_absolute else relative)):
            return glob
    return ""


@functools.lru_cache(maxsize=1024)
def _compiled(glob: str) -> tuple[GitIgnoreSpec, bool]:
    """Each glob stands alone, so one that starts with `!` cannot expose what another hides."""
    glob = os.path.expanduser(glob.strip()).replace(os.sep, "/").removeprefix("./").lower()
    is_absolute = os.path.isabs(glob)
    lines = [re.sub(r"^#", r"\\#", line) for line in _expanded(glob)]
    try:
        return GitIgnoreSpec.from_lines(lines), is_absolute
    except (ValueError, re.error):  # not a valid glob, so a file's name
        return GitIgnoreSpec.from_lines([re.sub(r"[^\w/]", r"\\\g<0>", glob)]), is_absolute


def _expanded(glob: str) -> list[str]:
    """`*.{a,b}`, as editors write it, gives `*.a` and `*.b`."""
    found = _ALTERNATIVES.search(glob)
    if not found:
        return [glob]
    start, end = glob[: found.start()], glob[found.end() :]
    return [line for choice in found[1].split(",") for line in _expanded(start + choice + end)]


def _spellings(path: Path) -> Iterator[Path]:
    """The path as given, then as each link on the way to the real file spells it."""
    path = path.absolute()
    for _ in range(_MAX_LINKS):
        yield Path(os.path.normpath(path))
        path = Path(_real_path(path.parent), path.name)
        yield path
        try:
            path = path.parent / os.readlink(path)
        except (OSError, ValueError):
            return


def _real_path(path: Path) -> str:
    try:
        return os.path.realpath(path)
    except ValueError:  # a NUL: no such file can exist
        return str(path)


def is_project(folder: Path) -> bool:
    return any(os.path.isfile(folder / name) for name in (FILE_NAME, "pyproject.toml"))
