"""Every figure in the docs comes from a module here."""

from spanfill.engine.resident.runtime import limit_spinning

limit_spinning()  # as the engine does
