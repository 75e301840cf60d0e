from pathlib import Path

import pytest

from spanfill.engine.files import settings
from spanfill.engine.files.privacy import SECRET_FILES, SECRET_FOLDERS, Excluded, Locked, PrivacyGate, Secret

SECRETS = """
    .env .ENV .env.local .env.production.bak prod.env .env~ deploy/server.pem server.key.old id_rsa
    .aws/config .ssh/config .npmrc credentials credentials.json config/secrets.yml client_secret_12.json
    Secrets.toml secrets/db.yaml secrets/prod/token db-password.txt api_keys.json terraform.tfvars
    secrets.py .docker/config.json credentials.json.bak app.secret apiKeys/prod.json"""
ORDINARY = """
    app.py env.py environment.yml keys.py keyboard.ts credentials.go secrets/manager.py Secrets.swift
    secretary.json password_form.html tokenizer.json package.json docs/secrets.md .github/ci.yml Makefile
    tokenizer.py tokenizer_config.json clientSecret.ts apiKey.go compass_words.json openapi_keywords.json
    passwordless.yml password-manager/package.json .secretlintrc.json"""


def hidden_reason(path, roots, exclude=()):
    return PrivacyGate(roots, {"exclude": exclude}).hides(path)


@pytest.mark.parametrize("name", SECRETS.split())
def test_secret_files_are_hidden(tmp_path, name):
    assert hidden_reason(tmp_path / name, [tmp_path], []) == Secret()


@pytest.mark.parametrize("name", ORDINARY.split())
def test_code_that_only_handles_secrets_is_not_hidden(tmp_path, name):
    assert hidden_reason(tmp_path / name, [tmp_path], []) is None


@pytest.mark.parametrize(
    ("glob", "hidden", "visible"),
    [
        ("private", "src/private/a.py", "src/privateer.py"),
        ("private/", "private/deep/a.py", "private"),
        ("**/private/**", "private/a.py", "a.py"),
        ("src/gen/*.py", "src/gen/a.py", "lib/src/gen/a.py"),
        ("./src/a.py", "src/a.py", "src/b.py"),
        ("/a.py", "a.py", "src/a.py"),
        ("*.{sql,csv}", "db/dump.sql", "db/dump.py"),
        ("Internal/**", "internal/A.py", "external/a.py"),
        ("#notes#", "#notes#", "notes"),
        ("odd\\", "odd\\", "odd"),
        ("caf\u00e9/", "cafe\u0301/a.py", "cafe/a.py"),
        ("my app/é*", "my app/été.py", "my app/ete.py"),
    ],
)
def test_exclude_globs(tmp_path, glob, hidden, visible):
    assert hidden_reason(tmp_path / hidden, [tmp_path], [glob]) == Excluded(glob)
    assert hidden_reason(tmp_path / visible, [tmp_path], [glob]) is None


def test_a_negated_glob_exposes_nothing(tmp_path):
    assert hidden_reason(tmp_path / "a.sql", [tmp_path], ["*.sql", "!a.sql"])
    assert hidden_reason(tmp_path / ".env", [tmp_path], ["!.env"])
    assert not hidden_reason(tmp_path / "a.py", [tmp_path], ["!b.py", "", " "])


def test_folders_above_the_root_do_not_match(tmp_path):
    root = tmp_path / "build" / "project"
    assert not hidden_reason(root / "a.py", [root], ["build"])
    assert not PrivacyGate([root], {"exclude": ["build"]}).hides(root, is_folder=True)


def test_absolute_and_home_globs(tmp_path):
    assert hidden_reason(tmp_path / "work/a.py", [tmp_path / "work"], [f"{tmp_path}/work/**"])
    assert hidden_reason(Path.home() / "clients/a.py", [Path.home() / "clients"], ["~/clients"])


def test_globs_apply_outside_every_root(tmp_path):
    assert hidden_reason(tmp_path / "src/gen/a.py", [], ["src/gen/**"])


def test_a_projects_globs_hold_when_only_a_subfolder_is_open(tmp_path, write):
    write({"spanfill.toml": ""})
    assert hidden_reason(tmp_path / "src/gen/a.py", [tmp_path / "src"], ["src/gen/**"])


def test_links_are_judged_by_all_they_lead_through(tmp_path, write):
    write({"store/values": "", "private/a.py": ""})
    (tmp_path / ".env").symlink_to("store/values")
    (tmp_path / "config.py").symlink_to(".env")
    (tmp_path / "public").symlink_to("private")
    (tmp_path / "loop.py").symlink_to("loop.py")
    assert hidden_reason(tmp_path / "config.py", [tmp_path], []) == Secret()
    assert hidden_reason(tmp_path / "public/a.py", [tmp_path], ["/private"])
    assert hidden_reason(tmp_path / "store/../private/a.py", [tmp_path], ["/private"])
    assert hidden_reason(tmp_path / "loop.py", [tmp_path], ["/private"]) is None


def test_a_root_that_is_a_link(tmp_path, write):
    write({"real/gen/a.py": ""})
    (tmp_path / "link").symlink_to("real")
    assert hidden_reason(tmp_path / "real/gen/a.py", [tmp_path / "link"], ["/gen"])
    assert hidden_reason(tmp_path / "link/gen/a.py", [tmp_path / "real"], ["/gen"])
    assert not hidden_reason(tmp_path / "link/a.py", [tmp_path / "real"], ["/gen"])


def test_the_docs_list_every_secret_name():
    page = (Path(__file__).parents[3] / "docs/privacy.md").read_text(encoding="utf-8")
    assert [name for name in (*SECRET_FILES, *SECRET_FOLDERS) if f"`{name}`" not in page] == []


def test_an_impossible_path_is_no_error(tmp_path):
    assert hidden_reason(tmp_path / "a\0b/c.py", [tmp_path], ["x"]) is None


@pytest.mark.parametrize("words", ["client secret", "api key", "private keys", "db password", "access token"])
@pytest.mark.parametrize("joint", ["", " ", ".", "-", "_"])
def test_secret_words_count_in_any_spelling(tmp_path, words, joint):
    for case in (str.lower, str.upper, str.title):
        name = joint.join(map(case, f"my {words} prod".split()))
        assert hidden_reason(tmp_path / f"{name}.yaml", [tmp_path]) == Secret()
        assert hidden_reason(tmp_path / f"{name}.rs", [tmp_path]) is None


@pytest.mark.parametrize("root", [".", "app", "app/svc/gen", "elsewhere"])
def test_each_settings_file_counts_from_its_own_folder_wherever_the_root_is(tmp_path, write, root):
    write(
        {
            "spanfill.toml": "exclude = ['/top', '*.sql']",
            "app/pyproject.toml": "[tool.spanfill]\nexclude = ['svc/gen', '!*.sql']",
            "app/svc/spanfill.toml": "exclude = ['/one']",
            "app/svc/pyproject.toml": "tool.spanfill.exclude = ['/two']",
        }
    )
    hidden = ["top/a.py", "app/svc/a.sql", "app/svc/gen/a.py", "app/svc/one/a.py", "app/svc/TWO/a.py"]
    visible = ["app/top/a.py", "app/svc/top/a.py", "one/a.py", "app/two/a.py", "svc/gen/a.py"]
    gate = PrivacyGate([tmp_path / root])
    assert [name for name in hidden + visible if gate.hides(tmp_path / name)] == hidden


def test_a_link_in_the_middle_of_the_way_counts(tmp_path, write):
    write({"spanfill.toml": "exclude = ['/private']", "store/deep/a.py": "", "private/deep/b.py": ""})
    (tmp_path / "private/door").symlink_to("../store")
    (tmp_path / "public").symlink_to("private/door")
    (tmp_path / "inner").symlink_to("private/deep")
    assert hidden_reason(tmp_path / "public/deep/a.py", [tmp_path]) == Excluded("/private")
    assert hidden_reason(tmp_path / "inner/../c.py", [tmp_path]) == Excluded("/private")
    assert hidden_reason(tmp_path / "store/deep/a.py", [tmp_path]) is None


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("spanfill.toml", "effort = high"),
        ("spanfill.toml", "exclude = 'data'"),
        ("spanfill.toml", "exclude = ['data', 1]"),
        ("spanfill.toml", "excludes = ['data']"),
        ("spanfill.toml", "[tool.spanfill]\nexclude = ['data']"),
        ("spanfill.toml", "\0\0\0"),
        ("pyproject.toml", "[project\n[tool.spanfill]\n"),
        ("pyproject.toml", "[tool . 'spanfill'\n"),
        ("pyproject.toml", "[tool]\nspanfill.exclude = ["),
        ("pyproject.toml", "[[tool.spanfill]]\n"),
    ],
)
def test_broken_settings_lock_their_folder_but_not_themselves(tmp_path, write, name, content):
    write({f"app/{name}": content, "app/inner/spanfill.toml": "exclude = []"})
    gate = PrivacyGate([tmp_path])
    for path in ("app/a.py", "app/inner/a.py", "app/inner/spanfill.toml"):
        reason = gate.hides(tmp_path / path)
        assert isinstance(reason, Locked) and reason.problem.file == tmp_path / "app" / name
    assert gate.hides(tmp_path / "a.py") is gate.hides(tmp_path / "app" / name) is None


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("pyproject.toml", "[project\nname = 'app'"),
        ("pyproject.toml", "[project\ndependencies = [\n  'spanfill',\n  'spanfill>=0.1']"),
        ("spanfill.toml", "effort = 'huge'\ninclude = ['a']\nversion = 7"),
    ],
)
def test_a_mistake_that_cannot_hide_anything_locks_nothing(tmp_path, write, name, content):
    write({name: content})
    assert hidden_reason(tmp_path / "a.py", [tmp_path]) is None


def test_the_users_file_and_the_editor_cover_every_path(tmp_path, write, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    assert isinstance(hidden_reason(tmp_path / "a.py", [tmp_path], "a.py"), Locked)
    write({"config/spanfill/spanfill.toml": "exclude = ['a.py']"})
    assert hidden_reason(tmp_path / "app/a.py", [tmp_path]) == Excluded("a.py")
    write({"config/spanfill/spanfill.toml": "exclude = ['a.py'"})
    assert isinstance(hidden_reason(tmp_path / "app/b.py", [tmp_path]), Locked)
    assert hidden_reason(settings.user_settings_file(), [tmp_path]) is None


def test_a_settings_file_is_read_once(tmp_path, write, monkeypatch):
    write({"spanfill.toml": "exclude = ['b.py']"})
    read, reads = settings.read_bytes, []
    monkeypatch.setattr(settings, "read_bytes", lambda path: reads.append(path) or read(path))
    gate = PrivacyGate([tmp_path])
    assert sum(bool(gate.hides(tmp_path / folder / f"{name}.py")) for folder in "xyz" for name in "abc") == 3
    assert reads == [tmp_path / "spanfill.toml"]
