from tests.scripted import ScriptedDenoiser


class Recording(ScriptedDenoiser):
    """Also keeps what it was asked to score."""

    scored = ()

    def score(self, requests, cancelled):
        self.scored += tuple(requests)
        return super().score(requests, cancelled)
