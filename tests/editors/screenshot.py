"""Takes the README's picture in real VS Code with the real model: python -m tests.editors.screenshot"""

import json
import tempfile
from pathlib import Path

from benchmarks.window import own_engine
from tests.editors import driving
from tests.editors.driving import wait_for
from tests.editors.vscode import build_vsix, vscode

BILLING = '''\
def apply_discount(price, rate):
    """The price, less a share of it."""
    return price * (1 - rate)
'''
CART = """\
from billing import apply_discount


class Cart:
    def __init__(self, items):
        self.items = items

    def total(self, rate):
        price = sum(item.price for item in self.items)
"""

if __name__ == "__main__":
    with own_engine(), tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "shop").mkdir()
        (folder / "shop/billing.py").write_text(BILLING)
        (folder / "shop/cart.py").write_text(CART + " " * 8)
        workspace = folder / "shop.code-workspace"
        workspace.write_text(json.dumps({"folders": [{"path": "shop"}]}))
        settings = {
            "spanfill.model": driving.SETTINGS["model"],
            "security.workspace.trust.enabled": False,
            "editor.fontSize": 16,
        }
        vsix = build_vsix(folder / "spanfill.vsix")
        with vscode(folder / "editor", vsix, workspace, settings, [driving.SPANFILL.parent]) as window:
            window.page.set_viewport_size({"width": 1000, "height": 420})
            window.open("cart.py")
            wait_for(window.status, lambda status: "ready" in status)
            window.press("Control+End")
            window.type("return app")
            wait_for(window.ghost)
            window.page.wait_for_timeout(2000)
            window.page.screenshot(path=driving.ROOT / "docs/images/vscode.png")
