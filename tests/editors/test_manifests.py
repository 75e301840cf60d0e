"""Holds what the editors' clients declare against the engine and the docs."""

import dataclasses
import re
import tomllib
from typing import Literal, get_args, get_origin

import pytest

from spanfill.engine.files.settings import MACHINE_ONLY, Settings, load_settings
from spanfill.engine.models.supply.catalog import MODELS
from tests.editors.driving import ROOT
from tests.editors.vscode import MANIFEST, PROPERTIES

EXTENSION = ROOT / "editors/vscode"
JSON_TYPES = {
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    Literal: "string",
    tuple: "array",
}


def key_for(name):
    return "spanfill." + re.sub(r"_(.)", lambda match: match[1].upper(), name)


def test_the_extension_has_the_engines_settings_and_one_of_its_own():
    engine_keys = {key_for(field.name) for field in dataclasses.fields(Settings)}
    assert set(PROPERTIES) == engine_keys | {"spanfill.serverPath"}
    assert PROPERTIES["spanfill.serverPath"]["scope"] == "machine"


@pytest.mark.parametrize("field", dataclasses.fields(Settings), ids=lambda field: field.name)
def test_a_setting_means_the_same_in_both(field):
    declared, kind = PROPERTIES[key_for(field.name)], get_origin(field.type) or field.type
    assert declared["type"] == JSON_TYPES[kind]
    assert declared["default"] == (list(field.default) if kind is tuple else field.default)
    assert declared.get("enum") == (list(get_args(field.type)) if kind is Literal else None)
    assert (declared["scope"] == "machine") == (field.name in MACHINE_ONLY)

    def is_accepted(value):
        return not load_settings(None, {key_for(field.name).removeprefix("spanfill."): value})[1]

    assert is_accepted(declared["default"])
    for limit, outwards in (("minimum", -1), ("maximum", 1)):
        if limit in declared:
            assert is_accepted(declared[limit])
            assert not is_accepted(declared[limit] + outwards)


@pytest.mark.parametrize("picker", ["vscode/src/commands.ts", "nvim/lua/spanfill/commands.lua"])
def test_the_model_pickers_offer_every_model_that_fills_holes(picker):
    source = (ROOT / "editors" / picker).read_text()
    assert [model.name for model in MODELS if not model.can_chat and f'"{model.name}"' not in source] == []


def test_the_manual_names_every_command():
    manual = (ROOT / "docs/vscode.md").read_text()
    assert [entry for entry in MANIFEST["contributes"]["commands"] if entry["title"] not in manual] == []


def test_the_extension_has_the_servers_version():
    assert MANIFEST["version"] == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


def test_the_lock_file_names_no_registry():
    assert '"resolved"' not in (EXTENSION / "package-lock.json").read_text()
