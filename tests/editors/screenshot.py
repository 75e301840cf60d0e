"""Takes the README's pictures in real VS Code with the real model: python -m tests.editors.screenshot"""

import json
import tempfile
from pathlib import Path

from benchmarks.window import own_engine
from tests.editors import driving
from tests.editors.driving import wait_for
from tests.editors.vscode import MODEL_SETTINGS, build_vsix, vscode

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
INVOICE = """\
def summary(items, tax_rate):
    if not items:
        return "Nothing to pay"
    net = sum(item.price for item in items)
    gross = net * (1 + tax_rate)
    return f"{len(items)} for {gross:.2f}"
"""


def take(window, name):
    window.page.wait_for_timeout(2000)  # for colours and the status bar to settle
    window.page.screenshot(path=driving.ROOT / "docs/images" / name)


def show_ghost_text(window):
    window.open("cart.py")
    wait_for(window.status, lambda status: "ready" in status)
    window.press("Control+End")
    window.type("return app")
    wait_for(window.ghost)


def show_next_edit(window):
    window.open("invoice.py")
    for key in (*["ArrowRight"] * len("def summary("), "Control+d"):
        window.press(key)
    window.type("products")
    window.press("End")
    wait_for(window.next_edit, ["Tab", "products"])


if __name__ == "__main__":
    with own_engine(), tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "shop").mkdir()
        (folder / "shop/billing.py").write_text(BILLING)
        (folder / "shop/cart.py").write_text(CART + " " * 8)
        (folder / "shop/invoice.py").write_text(INVOICE)
        workspace = folder / "shop.code-workspace"
        workspace.write_text(json.dumps({"folders": [{"path": "shop"}]}))
        settings = MODEL_SETTINGS | {
            "security.workspace.trust.enabled": False,
            "editor.fontSize": 16,
            "editor.scrollBeyondLastLine": False,
        }
        vsix = build_vsix(folder / "spanfill.vsix")
        with vscode(folder / "editor", vsix, workspace, settings, [driving.SPANFILL.parent]) as window:
            for show, picture, height in (
                (show_ghost_text, "vscode.png", 420),
                (show_next_edit, "next-edit.png", 320),
            ):
                window.page.set_viewport_size({"width": 1000, "height": height})
                show(window)
                take(window, picture)
