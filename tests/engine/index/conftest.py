import pytest

from spanfill.engine.completion.hole import Hole
from spanfill.engine.completion.matches import MatchFinder
from spanfill.engine.completion.vote import Vote
from spanfill.engine.files.settings import Settings
from spanfill.engine.index.workspace import WorkspaceIndex
from spanfill.engine.syntax.languages import language_for_path


class Project:
    """An index over a folder, asked as an editor asks. `‸` is the cursor."""

    def __init__(self, root, settings):
        self.root = root
        self.index = WorkspaceIndex([root], settings)
        self.index.start()
        self.settle()

    def settle(self):
        assert self.index.wait(60)

    def edit(self, name, text):
        near = text.find("‸") if "‸" in text else None
        self.index.update(self.root / name, lambda: text.replace("‸", ""), near)
        self.settle()

    def words(self, text, name="app.py"):
        """What the workspace votes for at the cursor, the likeliest first."""
        elsewhere = self.index.elsewhere(self.root / name, language_for_path(name))
        return list(
            Vote(MatchFinder(Hole(*text.split("‸"), "python", elsewhere=elsewhere))).poll([""])[0].words
        )

    def ask(self, text, name="app.py"):
        return "".join(self.words(text, name))


@pytest.fixture
def project(tmp_path, write):
    made = []

    def project(files, **settings):
        write(files)
        made.append(Project(tmp_path, Settings(**settings)))
        return made[-1]

    yield project
    for one in made:
        one.index.close()
