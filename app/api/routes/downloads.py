"""Replies that hold personal data as a file."""

from collections.abc import Iterator
from typing import Any

from fastapi.responses import StreamingResponse

PRIVATE = {"Cache-Control": "no-store", "Cross-Origin-Resource-Policy": "same-origin"}
"""No cache may outlive a deletion, and no other site may show the file."""


def download(parts: Iterator[bytes], media_type: str, name: str) -> StreamingResponse:
    """Send a file as it is made."""
    headers = {**PRIVATE, "Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(parts, media_type=media_type, headers=headers)


def gives(media_type: str) -> dict[int | str, dict[str, Any]]:
    """Tell OpenAPI what kind of file a route returns."""
    return {200: {"content": {media_type: {}}}}
