"""The console's files. They hold nothing of the gallery, and need no key."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel

_FOLDER = Path(__file__).parents[2] / "console"
_MEDIA_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cache-Control": "no-cache",  # An upgrade must not leave a browser with modules of two ages.
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_FILES = {"/": _FOLDER / "index.html"} | {
    f"/console/{file.relative_to(_FOLDER).as_posix()}": file
    for file in sorted(_FOLDER.rglob("*"))
    if file.suffix in _MEDIA_TYPES.keys() - {".html"}
}

router = APIRouter(include_in_schema=False)


class Sample(BaseModel):
    """A picture that the console offers to someone who has none at hand. `png` is in base 64."""

    title: str
    camera: str
    png: str


async def samples() -> list[Sample]:
    """Only the demo has any. It overrides this dependency."""
    return []


@router.get("/console/samples.json")
async def console_samples(offered: Annotated[list[Sample], Depends(samples)]) -> list[Sample]:
    """List the pictures to try."""
    return offered


def console_file(request: Request) -> Response:
    """Send one of the files. Each has its own route, so no request can name another."""
    file = _FILES[request.scope["route"].path]
    return Response(file.read_bytes(), media_type=_MEDIA_TYPES[file.suffix], headers=_HEADERS)


for path in _FILES:
    router.get(path)(console_file)

PATHS = {*_FILES, "/console/samples.json"}
