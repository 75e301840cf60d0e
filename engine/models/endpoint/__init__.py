"""A denoiser that is really some other server. Its answers are verified like our own."""

from spanfill.engine.models.endpoint.denoiser import EndpointDenoiser

__all__ = ["EndpointDenoiser"]
