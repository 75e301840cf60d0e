"""`/v1/models`."""

from fastapi import Response

from spanfill.http_server.models import ServedModels
from spanfill.http_server.replies import json_reply

_MODEL = {"object": "model", "created": 0, "owned_by": "spanfill"}


def list_models(models: ServedModels) -> Response:
    return json_reply({"object": "list", "data": [{"id": name, **_MODEL} for name in models.names()]})


def get_model(models: ServedModels, name: str) -> Response:
    models.settings_for(name)  # refuses one that is not served
    return json_reply({"id": name, **_MODEL})
