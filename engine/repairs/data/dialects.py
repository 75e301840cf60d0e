"""Tells from the name of a JSON file how strict its reader is."""

import functools
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Literal

# "strict": RFC 8259. "open": comments, NaN or several values show that the file's reader takes them.
# "jsonc": the reader is known to take comments and trailing commas. "json5": it takes much more.
JsonDialect = Literal["strict", "open", "jsonc", "json5"]

_JSONC_NAMES = """
    *.jsonc *.code-workspace *.code-snippets *tsconfig*.json jsconfig*.json tsdoc.json tslint.json
    typedoc.json .eslintrc*.json eslintrc*.json .oxlintrc.json .oxfmtrc.json .jshintrc* .swcrc* .mocharc.json
    .markdownlint.json *devcontainer*.json settings.json *-settings.json keybindings.json keymap.json
    launch.json tasks.json argv.json *language-configuration.json *-theme.json api-extractor*.json rush.json
    deno.json turbo.json nx.json angular.json biome.json wrangler.json *cspell*.json appsettings*.json
    launchsettings.json cppproperties.json c_cpp_properties.json pyrightconfig.json .luarc.json
    opencode.json
""".split()  # noqa: SIM905
_JSONC_FOLDERS = frozenset({".vscode", ".devcontainer", ".zed", ".cursor", ".theia", ".vs"})
_JSON5_NAMES = ("*.json5", ".babelrc*", "babel.config.json", "*renovate*.json", "lerna.json", ".parcelrc*")
_STRICT_NAMES = frozenset({"package.json", "package-lock.json", "composer.json"})


@functools.lru_cache(maxsize=16)
def json_dialect(filename: str) -> JsonDialect:
    path = PurePosixPath(filename.replace("\\", "/").lower())
    if path.name in _STRICT_NAMES:
        return "strict"
    if any(fnmatchcase(path.name, pattern) for pattern in _JSON5_NAMES):
        return "json5"
    if path.parent.name in _JSONC_FOLDERS or any(fnmatchcase(path.name, name) for name in _JSONC_NAMES):
        return "jsonc"
    return "open"
