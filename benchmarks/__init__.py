"""Every figure in the docs comes from a module here."""

from spanfill.engine.resident.host import limit_spinning

limit_spinning()  # as the engine does
