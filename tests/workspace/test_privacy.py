from pathlib import Path

import pytest

from spanfill.engine.workspace.privacy import SECRET, SECRET_FILES, SECRET_FOLDERS, hidden_reason

SECRETS = """
    .env .ENV .env.local .env.production.bak prod.env .env~ deploy/server.pem server.key.old id_rsa
    .aws/config .ssh/config .npmrc credentials credentials.json config/secrets.yml client_secret_12.json
    Secrets.toml secrets/db.yaml secrets/prod/token db-password.txt api_keys.json terraform.tfvars
    secrets.py .docker/config.json credentials.json.bak app.secret"""
ORDINARY = """
    app.py env.py environment.yml keys.py keyboard.ts credentials.go secrets/manager.py Secrets.swift
    secretary.json password_form.html tokenizer.json package.json docs/secrets.md .github/ci.yml Makefile"""


@pytest.mark.parametrize("name", SECRETS.split())
def test_secret_files_are_hidden(tmp_path, name):
    assert hidden_reason(tmp_path / name, [tmp_path], []) == SECRET


@pytest.mark.parametrize("name", ORDINARY.split())
def test_code_that_only_handles_secrets_is_not_hidden(tmp_path, name):
    assert hidden_reason(tmp_path / name, [tmp_path], []) == ""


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
        ("my app/é*", "my app/été.py", "my app/ete.py"),
    ],
)
def test_exclude_globs(tmp_path, glob, hidden, visible):
    assert glob in hidden_reason(tmp_path / hidden, [tmp_path], [glob])
    assert hidden_reason(tmp_path / visible, [tmp_path], [glob]) == ""


def test_a_negated_glob_exposes_nothing(tmp_path):
    assert hidden_reason(tmp_path / "a.sql", [tmp_path], ["*.sql", "!a.sql"])
    assert hidden_reason(tmp_path / ".env", [tmp_path], ["!.env"])
    assert not hidden_reason(tmp_path / "a.py", [tmp_path], ["!b.py", "", " "])


def test_folders_above_the_root_do_not_match(tmp_path):
    root = tmp_path / "build" / "project"
    assert not hidden_reason(root / "a.py", [root], ["build"])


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
    assert hidden_reason(tmp_path / "config.py", [tmp_path], []) == SECRET
    assert hidden_reason(tmp_path / "public/a.py", [tmp_path], ["/private"])
    assert hidden_reason(tmp_path / "store/../private/a.py", [tmp_path], ["/private"])
    assert hidden_reason(tmp_path / "loop.py", [tmp_path], ["/private"]) == ""


def test_a_root_that_is_a_link(tmp_path, write):
    write({"real/gen/a.py": ""})
    (tmp_path / "link").symlink_to("real")
    assert hidden_reason(tmp_path / "real/gen/a.py", [tmp_path / "link"], ["/gen"])
    assert hidden_reason(tmp_path / "link/gen/a.py", [tmp_path / "real"], ["/gen"])
    assert not hidden_reason(tmp_path / "link/a.py", [tmp_path / "real"], ["/gen"])


def test_the_docs_list_every_secret_name():
    page = (Path(__file__).parents[2] / "docs/privacy.md").read_text(encoding="utf-8")
    assert [name for name in (*SECRET_FILES, *SECRET_FOLDERS) if f"`{name}`" not in page] == []


def test_an_impossible_path_is_no_error(tmp_path):
    assert hidden_reason(tmp_path / "a\0b/c.py", [tmp_path], ["x"]) == ""
