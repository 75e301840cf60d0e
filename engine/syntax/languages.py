"""Every language we know, as rows of data."""

import os
from dataclasses import dataclass
from pathlib import PurePath

BUNDLE = "tree_sitter_languages"
_TYPE_FIRST = "{type} {name}"
_FAMILIES = (
    ("javascript", "typescript", "typescriptreact"),
    ("c", "cpp", "objective-c"),
    ("java", "kotlin", "scala"),
    ("json", "jsonl"),
)


@dataclass(frozen=True)
class Language:
    id: str  # the LSP language id
    extensions: tuple[str, ...] = ()
    grammar: tuple[str, str] | None = None  # (module, function), or (BUNDLE, the grammar's name)
    aliases: tuple[str, ...] = ()
    filenames: tuple[str, ...] = ()
    line_comment: str = ""
    indent: str = "    "  # used when the file shows none of its own
    quotes: str = "\"'"
    block_ends: tuple[str, ...] = ("}",)  # what may close a block that was just opened
    queries: tuple[str, ...] = ()  # files in `queries/`; without any, names are guessed from the node types
    path_separator: str = "."  # between the parts of a module's path
    is_data: bool = False
    is_snake_case: bool = False  # its variables are spelt `page_size`, and not `pageSize`
    typed_name: str = "{name}: {type}"  # a parameter
    bare_values: bool = False  # a string needs no quotes, as in `NAME=value`

    @property
    def family(self) -> str:
        """Files of one family can use each other's names. It is the id of the family's first language."""
        return next((ids[0] for ids in _FAMILIES if self.id in ids), self.id)

    @property
    def imports_each_name(self) -> bool:
        """Whether another file's name needs an import of its own, where C or Java may need none."""
        return self.family in ("python", "javascript", "rust")

    @property
    def shares_folder(self) -> bool:
        """Whether the files of one folder see each other's names without an import."""
        return self.family in ("go", "java", "csharp")

    @property
    def is_python(self) -> bool:
        return self.id == "python"

    @property
    def is_script(self) -> bool:
        """JavaScript or TypeScript, with or without JSX."""
        return self.family == "javascript"

    @property
    def has_definitions(self) -> bool:
        """Its files define functions or types, and its grammar can find them."""
        declarative = ("html", "css", "sql", "dot", "hcl", "dockerfile", "gomod", "makefile")
        return self.grammar is not None and not self.is_data and self.id not in declarative

    @property
    def has_logic(self) -> bool:
        """It is neither data nor markup, nor a build file, which would decide what tests run."""
        return not self.is_data and self.id not in ("makefile", "dockerfile", "gomod", "html", "css", "dot")

    @property
    def quotes_pair(self) -> bool:
        """Our lexer knows its every literal, so a quote with no partner is an error."""
        return self.id in ("go", "java", "rust")

    @property
    def has_fixed_operators(self) -> bool:
        """No macro or custom operator can stand between two operands."""
        return self.quotes_pair or self.is_script or self.id in ("csharp", "php", "lua")

    @property
    def brackets_pair(self) -> bool:
        """Unlike the `)` of a shell's `case`."""
        return self.has_fixed_operators or self.id in ("c", "cpp", "css", "kotlin")

    @property
    def needs_semicolons(self) -> bool:
        return self.family == "c" or self.id in ("rust", "csharp", "php", "java")

    @property
    def is_markup(self) -> bool:
        """Any text is valid in it, outside of its tags."""
        return self.id in ("html", "php")

    @property
    def is_wordy(self) -> bool:
        """Its code has names in a row, as a sentence does: `make all install`."""
        commands = ("shellscript", "dockerfile", "makefile", "sql")
        return self.id in (*commands, "haskell", "elm", "ocaml", "commonlisp", "elisp", "html")

    @property
    def has_overloads(self) -> bool:
        return self.family == "java" or self.id in ("cpp", "csharp")

    @property
    def declares_variables_once(self) -> bool:
        """A second declaration of a name in one scope is an error."""
        return self.family in ("javascript", "c", "java", "go", "csharp")

    @property
    def has_heredocs(self) -> bool:
        return self.id in ("shellscript", "ruby", "php", "perl", "hcl", "hack", "dockerfile")

    @property
    def has_strict_names(self) -> bool:
        """A typographic dash or quote is never valid outside its strings and comments."""
        families = ("python", "javascript", "c", "json")
        return self.family in families or self.id in ("go", "rust", "java", "csharp", "toml")


def _wheel(name: str, function: str = "language") -> tuple[str, str]:
    return f"tree_sitter_{name}", function


def _bundled(
    language_id: str, extensions: str, comment: str, grammar: str = "", aliases: str = ""
) -> Language:
    return Language(
        language_id,
        tuple(extensions.split()),
        (BUNDLE, grammar or language_id),
        tuple(aliases.split()),
        line_comment=comment,
        quotes='"',
    )


PLAIN_TEXT = Language("plaintext", (".txt",), aliases=("text",), quotes="", block_ends=())

# fmt: off
LANGUAGES = (
    Language("python", (".py", ".pyi", ".pyw"), _wheel("python"), ("py",), line_comment="#", block_ends=(),
             queries=("python",), is_snake_case=True),
    Language("javascript", (".js", ".mjs", ".cjs", ".jsx"), _wheel("javascript"),
             ("js", "jsx", "javascriptreact"), line_comment="//", indent="  ", quotes="\"'`",
             queries=("ecmascript", "javascript", "jsx")),
    Language("typescript", (".ts", ".mts", ".cts"), _wheel("typescript", "language_typescript"), ("ts",),
             line_comment="//", indent="  ", quotes="\"'`", queries=("ecmascript", "typescript")),
    Language("typescriptreact", (".tsx",), _wheel("typescript", "language_tsx"), ("tsx",),
             line_comment="//", indent="  ", quotes="\"'`", queries=("ecmascript", "typescript", "jsx")),
    Language("go", (".go",), _wheel("go"), ("golang",), line_comment="//", indent="\t", quotes="\"'`",
             queries=("go",), typed_name="{name} {type}"),
    Language("rust", (".rs",), _wheel("rust"), ("rs",), line_comment="//", quotes='"',
             queries=("rust",), path_separator="::", is_snake_case=True),
    Language("java", (".java",), _wheel("java"), line_comment="//", queries=("java",),
             typed_name=_TYPE_FIRST),
    Language("c", (".c", ".h"), _wheel("c"), line_comment="//", queries=("c",),
             typed_name=_TYPE_FIRST, is_snake_case=True),
    Language("cpp", (".cpp", ".cc", ".cxx", ".hpp", ".hh", ".hxx"), _wheel("cpp"), ("c++",),
             line_comment="//", queries=("c", "cpp"), typed_name=_TYPE_FIRST),
    Language("csharp", (".cs",), _wheel("c_sharp"), ("cs", "c-sharp", "c_sharp"), line_comment="//",
             queries=("csharp",), typed_name=_TYPE_FIRST),
    Language("json", (".json", ".jsonc"), _wheel("json"), ("jsonc",), indent="  ", quotes='"', is_data=True),
    Language("jsonl", (".jsonl", ".ndjson"), _wheel("json"), ("jsonlines", "ndjson"), quotes='"',
             is_data=True),
    Language("yaml", (".yaml", ".yml"), _wheel("yaml"), ("yml", "dockercompose"), line_comment="#",
             indent="  ", block_ends=(), is_data=True, bare_values=True),
    Language("toml", (".toml",), _wheel("toml"), line_comment="#", block_ends=(), is_data=True),
    Language("shellscript", (".sh", ".bash"), _wheel("bash"), ("sh", "bash"), (".bashrc", ".bash_profile"),
             line_comment="#", indent="  ", block_ends=(":; fi", ":; done", "esac", ":; }"),
             queries=("shellscript",), bare_values=True),
    Language("lua", (".lua",), _wheel("lua"), line_comment="--", indent="  ",
             block_ends=("end", "until true"), queries=("lua",)),
    Language("ruby", (".rb", ".rake"), _wheel("ruby"), ("rb",), ("Gemfile", "Rakefile"), line_comment="#",
             indent="  ", block_ends=("end",), queries=("ruby",), is_snake_case=True),
    Language("php", (".php",), _wheel("php", "language_php"), line_comment="//",
             queries=("php",), path_separator="\\"),
    _bundled("kotlin", ".kt .kts", "//"),
    _bundled("scala", ".scala .sc", "//"),
    _bundled("haskell", ".hs", "--"),
    _bundled("sql", ".sql", "--"),
    _bundled("html", ".html .htm", ""),
    _bundled("css", ".css", ""),
    _bundled("commonlisp", ".lisp", ";", aliases="lisp"),
    _bundled("dot", ".dot .gv", "//"),
    _bundled("elisp", ".el", ";", aliases="emacs-lisp"),
    _bundled("elixir", ".ex .exs", "#"),
    _bundled("elm", ".elm", "--"),
    _bundled("erlang", ".erl .hrl", "%"),
    _bundled("fortran", ".f90 .f95 .f03", "!"),
    _bundled("hack", ".hack", "//"),
    _bundled("hcl", ".hcl .tf", "#", aliases="terraform"),
    _bundled("julia", ".jl", "#"),
    _bundled("objective-c", ".m", "//", "objc", "objc"),
    _bundled("ocaml", ".ml", ""),
    _bundled("perl", ".pl .pm", "#"),
    _bundled("ql", ".ql .qll", "//"),
    _bundled("r", ".r", "#"),
    Language("dockerfile", (".dockerfile",), (BUNDLE, "dockerfile"), (), ("Dockerfile",), "#",
             bare_values=True),
    Language("gomod", (), (BUNDLE, "gomod"), ("go.mod",), ("go.mod",), "//", "\t"),
    Language("makefile", (".mk",), (BUNDLE, "make"), ("make",), ("Makefile", "GNUmakefile"), "#", "\t",
             bare_values=True),
    # Any text is valid prose, so a grammar would check nothing.
    Language("markdown", (".md", ".markdown"), aliases=("md",), indent="  ", quotes="", block_ends=()),
    Language("restructuredtext", (".rst",), aliases=("rst",), quotes="", block_ends=()),
    PLAIN_TEXT,
)
# fmt: on

_BY_ID = {name: row for row in LANGUAGES for name in (row.id, *row.aliases)}
_BY_FILE = {name: row for row in LANGUAGES for name in (*row.extensions, *row.filenames)}
_TAG_ALIASES = {
    **dict.fromkeys(("python3", "py3", "pycon", "ipython", "ipython3"), "python"),
    "shell": "sh",
    "zsh": "sh",
    "console": "sh",
    "c#": "cs",
    "node": "js",
    "vue": "html",
    "svelte": "html",
}


def language_for_id(language_id: str) -> Language:
    """An id that we do not know gets a row with no grammar: it is completed, but unchecked."""
    return _BY_ID.get(language_id.lower()) or Language(language_id)


def language_for_tag(tag: str) -> Language:
    """The language that a Markdown fence names, by id or by extension. PLAIN_TEXT if it is unknown."""
    name = _TAG_ALIASES.get(tag.lower(), tag.lower())
    return _BY_ID.get(name) or _BY_FILE.get(f".{name}") or PLAIN_TEXT


def language_for_path(path: str | PurePath) -> Language | None:
    name = os.path.basename(path)
    return _BY_FILE.get(name) or _BY_FILE.get(os.path.splitext(name)[1].lower())
