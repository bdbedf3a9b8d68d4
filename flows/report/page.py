"""Fill the template, and write the one file."""

import datetime as dt
import shutil
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from uuid import uuid4

from scorewatch import __version__
from scorewatch.configs.errors import HistoryError, ScorewatchError
from scorewatch.flows.report import overview
from scorewatch.flows.report.payload import compressed
from scorewatch.warehouse.history import History

if TYPE_CHECKING:
    from jinja2 import Template

ASSETS = Path(__file__).with_name("assets")
# In the order in which they need each other.
SCRIPTS = (
    "dom",
    "format",
    "distributions",
    "statistics",
    "data",
    "charts",
    "controls",
    "trend",
    "period",
    "bins",
    "classes",
    "features",
    "estimates",
    "explorer",
    "leaderboard",
    "main",
)


class Contents(NamedTuple):
    title: str
    data: list[str]
    """From `payload.pack`. Empty if there is no window."""
    as_of: dt.date | None = None
    """None for a single file, which has no views over time."""
    overview: Sequence[dict[str, Any]] = ()
    incidents: Sequence[dict[str, Any]] = ()
    windows_left_out: int = 0


class Shell:
    """The parts of the page that do not depend on the figures."""

    def __init__(self, locked: History | None = None) -> None:
        """A run gives the history that it holds, which keeps the packed library and clears up after a crash."""
        self._template = compiled_template()
        self._library = _library(locked)
        self._scratch = locked and locked.scratch

    def write(self, out: Path, contents: Contents) -> None:
        from markupsafe import Markup

        def asset(name: str) -> Markup:
            return Markup((ASSETS / name).read_text(encoding="utf-8"))

        parts = self._template.generate(
            contents._asdict(),
            data=list(map(Markup, contents.data)),
            library=Markup(self._library),
            views=asset("views.html"),
            style=asset("style.css"),
            scripts=[asset(f"{name}.js") for name in SCRIPTS],
        )
        try:
            _replace(out, parts, self._scratch or out.parent)
        except OSError as error:
            raise ScorewatchError(
                f"Cannot write the report to {out}: {error.strerror or error}. "
                "Name a file in a folder that you can write to and that has room."
            ) from error


def shown(value: float | None, style: str = "number", *, signed: bool = False) -> str:
    """A small share gets more places, since positives can be rare."""
    if value is None:
        return "n/a"
    sign = "+" if signed else ""
    if style == "count" or (style == "number" and abs(value) >= 1000):
        text = f"{value:{sign},.0f}"
    elif style == "percent":
        places = 1 + sum(0 < abs(value) < limit for limit in (0.01, 0.001))
        text = f"{value * 100:{sign}.{places}f}" + (" pts" if signed else "%")
    else:
        text = f"{value:{sign}.3f}"
    return text.replace("-", "\N{MINUS SIGN}")


@cache
def compiled_template() -> Template:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    templates = Environment(
        loader=FileSystemLoader(ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,
    )
    templates.filters["shown"] = shown
    sparkline = {"width": overview.SPARKLINE_WIDTH, "height": overview.SPARKLINE_HEIGHT}
    templates.globals |= {"version": __version__, "sparkline": sparkline}
    templates.get_template("overview.html")  # compiled now, and not when the page first includes it
    return templates.get_template("page.html")


def _library(locked: History | None) -> str:
    """Plotly's script, packed. Its Python side is never imported, and a nightly run packs it only once."""
    package = find_spec("plotly")
    if package is None or package.origin is None:
        raise ScorewatchError("The report draws its charts with Plotly. Install it with: pip install plotly")
    script = (Path(package.origin).parent / "package_data" / "plotly.min.js").read_bytes()
    if locked is None:
        return _packed(script)
    kept = locked.root / "_cache" / f"plotly-{zlib.crc32(script):08x}.txt"
    with suppress(OSError, UnicodeError):
        return kept.read_text(encoding="ascii")
    with suppress(HistoryError), locked.transaction() as change:  # it only saves time
        for older in kept.parent.glob("plotly-*.txt"):
            change.remove(older)
        change.write(kept, lambda path: path.write_text(_packed(script), encoding="ascii"))
    return _packed(script)


@cache
def _packed(script: bytes) -> str:
    return compressed(script, level=4)


def _replace(target: Path, parts: Iterable[str], drafts: Path) -> None:
    """A reader sees the old file or the new one, never a part."""
    drafts.mkdir(parents=True, exist_ok=True)
    draft = drafts / f".{uuid4().hex}.tmp"
    try:
        with draft.open("w", encoding="utf-8", newline="") as file:
            if target.is_file():
                shutil.copymode(target, draft)
            file.writelines(parts)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
