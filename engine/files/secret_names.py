"""The names that mark a file as holding secrets."""

import fnmatch
import re
from pathlib import PurePath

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
    "secrets.py", "secrets.sh", "*secrets.h", "wp-config.php",
)
SECRET_FOLDERS = (".ssh", ".gnupg", ".aws", ".azure", ".kube", ".password-store", ".secrets", ".envs")
# fmt: on

_SECRET_FILE = re.compile("|".join(map(fnmatch.translate, SECRET_FILES)))
_SECRET_PLACE = re.compile(r"/(?:\.docker/config\.json$|\.config/gcloud/|\.config/gh/hosts\.yml$)")
# These words mark data as secret, but not code: `credentials.go` handles secrets and holds none.
# They count inside a longer run of letters too, so the harmless words that start alike are listed.
_SECRET_WORD = re.compile(
    r"secret(?!ar[iy]|ion|lint)|credential|(?:pass|(?<![a-z])pass[\W_]+)(?:word(?!less)|wd|phrase)"
    r"|(?:api|private|access)[\W_]*key(?!word|board|map)|(?:api|access|auth|refresh)[\W_]*token(?!i[sz])"
)
# A folder counts only by its whole name: `password-manager/package.json` is no secret.
_SECRET_DATA_FOLDER = re.compile(
    r"[\W_]*(?:(?:client[\W_]*)?secrets|credentials|passwords|(?:api|private)[\W_]*keys)"
)
_DATA_LANGUAGES = frozenset({"json", "jsonl", "yaml", "toml", "plaintext"})
_DATA_SUFFIXES = frozenset(
    {"", ".ini", ".cfg", ".conf", ".properties", ".xml", ".csv", ".tsv", ".json5", ".enc", ".plist"}
)
_BACKUP_SUFFIX = re.compile(r"(?:~|\.(?:bak|backup|old|orig|save|swp|tmp))+$")


def is_secret(path: str) -> bool:
    """`path` is absolute, with forward slashes. Links are not followed."""
    *folders, name = path.lower().split("/")
    name = _BACKUP_SUFFIX.sub("", name)
    if _SECRET_FILE.match(name) or _SECRET_PLACE.search(path.lower()):
        return True
    if any(folder in SECRET_FOLDERS for folder in folders):
        return True
    if not _SECRET_WORD.search(name) and not any(map(_SECRET_DATA_FOLDER.fullmatch, folders[-2:])):
        return False
    if language := language_for_path(path) or language_for_path(name):
        return language.id in _DATA_LANGUAGES
    suffix = PurePath(name).suffix
    return suffix in _DATA_SUFFIXES or _SECRET_WORD.search(suffix) is not None
