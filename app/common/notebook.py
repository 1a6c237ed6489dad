"""Progress and pictures inside a Jupyter notebook. Anywhere else these do nothing."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape


class ShownInline:
    """A notebook shows such an object as a figure."""

    def _repr_png_(self) -> bytes | None:
        from maskraster.app.api import inline_figure

        return inline_figure(self)


@contextmanager
def progress(text: str) -> Iterator[Callable[[str, float], None]]:
    """A bar under the running cell, until the block ends. Yields a function that takes a text and the share done."""
    ipython = sys.modules.get("IPython")
    if not (ipython and hasattr(ipython.get_ipython(), "kernel")):
        yield lambda *_: None
        return

    def bar(text: str, value: str = "") -> dict[str, str]:
        return {"text/html": f"<progress {value}></progress> {escape(text)}", "text/plain": text}

    shown = ipython.display.display(bar(text), raw=True, display_id=True)
    try:
        yield lambda text, share: shown.update(bar(text, f'value="{share:.3f}"'), raw=True)
    finally:
        shown.update({"text/plain": ""}, raw=True)
