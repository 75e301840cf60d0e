"""Tells when a data file is not quite what its extension says."""

import re
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Literal

from spanfill.engine.errors import SkipCause, Unchecked
from spanfill.engine.repairs.diagnosis.dialects import refuse_conflict
from spanfill.engine.text.whitespace import to_plain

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

_TAG = re.compile(
    r"(?<!\$)\{\{|\{%|\{#|<%|<\?(?:php|=)|\[%\s"  # Go, Jinja, Handlebars, ERB, PHP
    r"|\$\{(?!\{)|\$\(|%\{|%\(\w+\)[sd]|\$[A-Za-z_]\w*|@[\w.]+@|\b__[A-Z][A-Z_]*__\b"  # substituted names
    r"|<#\w|^#ifn?def \w+\r?$"  # FreeMarker, the C preprocessor
    r"|[:=\[,] *(?:<[\w .-]+>|<<[\w .-]+>>|\{[A-Za-z_][\w.]*\}|%\w+%|%[sd]|#\{[\w.]+\}#?|\(\([\w.-]+\)\))"
    r"[ \t]*(?:[,\]}\r\n]|\Z)",  # a name in place of a value
    re.MULTILINE,
)
_WHOLE_TAG = re.compile(r"\{\{[^\r\n]{0,300}?\}\}|\{%[^\r\n]{0,300}?%\}|<%[^\r\n]{0,300}?%>")
_QUOTED = re.compile(r'"(?:[^"\\\r\n]|\\.)*+"' r"|(?<!\w)'[^'\r\n]*'")
# A substituted name inside a plain scalar is ordinary YAML. On a line of its own it stands for structure.
_YAML_TAG = re.compile(
    r"(?<!\$)\{\{|\{%|\{#|<%|^[ \t]*(?:\$[{(]?\w+[})]?|@\w+@)[ \t\r]*$|^[ \t]*[$%]\{? ?(?:if|for)\b"
    r"|<#\w|(?::|^[ \t]*-) +(?:@[\w.-]+@|%\w+%|%\{|%\(\w+\))",
    re.MULTILINE,
)
_PLACEHOLDER = re.compile(
    r"\$\{\{[^\r\n]{0,300}?\}\}|[$%#]\{(?:[^{}\r\n]|\{[^{}\r\n]*\}){1,300}\}|\$\([^()\r\n]{1,300}\)"
    r"|\$\[\[?[^\[\]\r\n]{1,300}\]\]?|@[\w.-]+@|%[\w.-]+%|%\(\w+\)[sd]|\[\[ *[.$][^\[\]\r\n]{1,300}\]\]"
    r"|(?<![^\s\[,])\{[A-Za-z_][\w.]*\}(?=[\w/:.-])|\[% [^\r\n]{0,300}? %\]"
)
# Marks by which a file says that another reader is meant.
_OTHER_YAML = re.compile(
    r"\A(?:#!\w|## *template:)"  # Salt, cloud-init
    r"|\A(?:\s|#[^\r\n]*)*+%(?!YAML 1\.[12]\s+(?:---|[%#])|TAG )"  # OpenCV's `%YAML:1.0`, and the like
    r"|^%TAG !u! |^--- !u!|!!opencv-",  # Unity
    re.MULTILINE,
)
_NOT_DATA = {
    r"version https://git-lfs\.": "it is a Git LFS pointer",
    r"\$ANSIBLE_VAULT;": "it is encrypted",
    r"\s*<(?:\?xml|!DOCTYPE|!doctype|html)": "it holds XML or HTML",
}
_OTHER_READER = re.compile(
    r"\A(?:(?:---|\+\+\+)[ \t]*[\r\n]|#!|\x1e)"  # front matter, a script, RFC 7464
    r"|\A\s*+(?:\)\]\}'|(?:while|for) ?\([1;]+\);|[\w$.]+\(\s*[\[{])"  # guards against inclusion, and JSONP
    r"|[:\[,] *(?:ObjectId|ISODate|Number(?:Long|Int|Decimal)|BinData|UUID|Timestamp|new Date)\("  # MongoDB
)


def json_dialect(filename: str) -> JsonDialect:
    path = PurePosixPath(filename.replace("\\", "/").lower())
    if path.name in _STRICT_NAMES:
        return "strict"
    if any(fnmatchcase(path.name, pattern) for pattern in _JSON5_NAMES):
        return "json5"
    if path.parent.name in _JSONC_FOLDERS or any(fnmatchcase(path.name, name) for name in _JSONC_NAMES):
        return "jsonc"
    return "open"


def refuse_other_readers(text: str, language_id: str) -> None:
    """Raises Unchecked if text that does not parse must be left alone."""
    refuse_conflict(to_plain(text))
    for start, reason in _NOT_DATA.items():
        if re.match(start, text):
            raise Unchecked(SkipCause.FOREIGN, reason)
    is_yaml, bare = language_id == "yaml", _QUOTED.sub('""', text)
    if (_OTHER_YAML if is_yaml else _OTHER_READER).search(bare):
        raise Unchecked(SkipCause.FOREIGN, "it is in a dialect that is not checked")
    # A tag inside a string changes no structure, unless it brings quotes of its own.
    # In YAML, `${{ }}` is GitHub's, and is read after the YAML is.
    tags = (tag[0] for tag in _WHOLE_TAG.finditer(text) if not is_yaml or text[tag.start() - 1] == '"')
    brings_quotes = any('"' in tag and not tag.startswith('{{"') for tag in tags)
    if brings_quotes or (_YAML_TAG if is_yaml else _TAG).search(bare):
        raise Unchecked(SkipCause.FOREIGN, "it is a template")


def without_placeholders(text: str) -> str:
    """With a word of the same length in place of each."""
    return _PLACEHOLDER.sub(lambda found: "x" * len(found[0]), text)
