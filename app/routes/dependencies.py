"""What a route is handed besides its request."""

from typing import Annotated

from fastapi import Depends, Request

from app.gallery.gallery import Gallery


async def _gallery(request: Request) -> Gallery:
    gallery: Gallery = request.app.state.gallery
    return gallery


CurrentGallery = Annotated[Gallery, Depends(_gallery)]
