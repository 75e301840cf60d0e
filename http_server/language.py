"""Finds the language of a request. These APIs have no field for it, and the verifier needs one."""

import re

from spanfill.engine.syntax.languages import PLAIN_TEXT, language_for_id, language_for_path
from spanfill.engine.text.lines import LINE_BREAK, line_end

_REACH, _LINE_REACH = 4000, 200  # characters looked at; chosen, not fitted
_COMMENT = r"^\s*(?:#|//|--|;+|%|/\*|<!--)\s*"
_NAMED = re.compile(_COMMENT + r"language: *([\w+#-]+)", re.IGNORECASE | re.MULTILINE)  # minuet's header
_PATH = re.compile(_COMMENT + r"(?:(?:path|file|filename): *)?([\w./\\-]+\.\w+)\s*$", re.IGNORECASE)
_SHEBANG = re.compile(r"#!\S*/(?:env +)?([a-z]+)")
# Lines that only one of our languages has. A wrong guess would reject right answers, so these are strict.
_TELLING_LINES = {
    "python": r"(async )?def \w+\(.*\)( -> .+)?:$|from [\w.]+ import [\w(*]|class \w+(\(.*\))?:$|elif .+:$"
    r"|for [\w, ]+ in .+:$|except( [\w.(), ]+)?:$|(async )?with .+ as \w+:$|if .+ is (not )?None:$",
    "go": r"func (\(\w+ \*?\w+\) )\w+\(|\w+(, \w+)* := .*[^;]$|if (.+; )?err != nil \{"
    r"|type \w+ (struct|interface) \{$|(for|if) \w+(, \w+)* := .*\{$",
    "rust": r"(pub(\(\w+\))? )?(async )?fn \w+[<(]|use \w+::|let mut \w|impl\b.* \{$",
    "java": r"import (static )?javax?\.[\w.*]+;|package \w+(\.\w+)+;|System\.out\.print.*;"
    r"|@Override$|(public|protected|private) (static )?final [\w<>\[\]?,. ]+( = .*)?;$"
    r"|(public|protected|private) .*\) throws \w[\w, ]* \{$",
    "csharp": r"using System(\.\w+)*;",
    "cpp": r"#include <\w+>$|using namespace \w|template ?<",
    "c": r"#include <std(io|lib)\.h>",
    "php": r"<\?php",
    "lua": r"local (function \w+\(|\w+ = require)",
    # TypeScript's grammar with JSX reads plain JavaScript too.
    "typescriptreact": r"import .+ from ['\"]|(export )?(async )?function \w+\(.*\{$"
    r"|const \w+ = .*(=>|require\()"
    r"|export (default|const|interface|type|class|(async )?function) |\} from ['\"]"
    r"|const (\w+|\{.*\}|\[.*\]) = await |(describe|it|test)\(['\"].*=> \{$",
}
_OUTRANKS = {"cpp": "c", "php": "typescriptreact"}


def language_of(prefix: str, suffix: str, language: str = "", filename: str = "") -> str:
    """An LSP language id. Plain text, which is completed unchecked, unless the evidence is clear."""
    if language:
        return language
    if filename and (found := language_for_path(filename)):
        return found.id
    head = prefix[:_LINE_REACH]
    stated = _NAMED.match(head) or _SHEBANG.match(head)
    if stated and language_for_id(stated[1]).extensions:
        return language_for_id(stated[1]).id
    if (path := _PATH.match(head[: line_end(head)])) and (found := language_for_path(path[1])):
        return found.id
    text = "\n".join([prefix[:_REACH], prefix[-_REACH:], suffix[:_REACH]])
    lines = [line.strip()[:_LINE_REACH] for line in LINE_BREAK.split(text)]
    if any(line.startswith(("```", "<script", "<template>")) for line in lines):  # code inside something else
        return PLAIN_TEXT.id
    seen = {name for name, pattern in _TELLING_LINES.items() if any(map(re.compile(pattern).match, lines))}
    seen -= {_OUTRANKS.get(name) for name in seen}
    return seen.pop() if len(seen) == 1 else PLAIN_TEXT.id
