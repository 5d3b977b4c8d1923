"""Self-contained HTML pages: templates, and media as data URIs."""

import base64
import io
import re
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import soundfile

from lit_bwe.audio import to_pcm16
from lit_bwe.errors import UserError
from lit_bwe.files import atomic

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("lit_bwe.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
# What each kind of page has held in every release.
SIGNATURES = {
    "report": rb", lit_bwe [^<\s]+</p>\s+</header>\s+<nav>",
    "listening": rb"`lit-bwe-listening-\$\{test\.id\}`",
}


def check_page_path(path: Path, kind: str) -> None:
    """A page replaces only an earlier one of its kind, which the command can make again."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"the output is a web page, so its name must end in .html, which {path} does not")
    if path.exists() and (content := path.read_bytes()) and not re.search(SIGNATURES[kind], content):
        raise UserError(f"{path} exists and is not a {kind} page of lit-bwe; name another file with -o, or delete it")


def write_page(path: Path, template: str, **context: Any) -> None:
    html = TEMPLATES.get_template(template).render(context)
    with atomic(path) as temporary:
        # A file name that is not valid Unicode must not cost the whole page.
        temporary.write_text(html, encoding="utf-8", errors="replace")


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def audio_uri(samples: np.ndarray, rate: int) -> str:
    """FLAC, since a lossy codec would change the very band that is being judged."""
    buffer = io.BytesIO()
    soundfile.write(buffer, to_pcm16(samples), rate, format="FLAC")
    return data_uri(buffer.getvalue(), "audio/flac")
