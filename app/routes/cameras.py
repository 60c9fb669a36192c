"""Cameras. One exists for as long as it has sightings."""

from http import HTTPStatus

from fastapi import APIRouter
from pydantic import BaseModel, Field

from app.gallery.records import Selection
from app.routes.dependencies import CurrentGallery
from app.routes.fields import Name

router = APIRouter(prefix="/v1/cameras", tags=["cameras"])


class Camera(BaseModel):
    """A camera, and how many sightings it has."""

    name: str = Field(examples=["door"])
    sightings: int = Field(examples=[1204])


class Cameras(BaseModel):
    """Cameras in order of name."""

    cameras: list[Camera]


@router.get("")
def list_cameras(gallery: CurrentGallery) -> Cameras:
    """List the cameras, with a count of sightings for each."""
    with gallery.snapshot() as snapshot:
        counts = snapshot.cameras()
    return Cameras(cameras=[Camera(name=name, sightings=count) for name, count in counts.items()])


@router.delete("/{camera:path}", status_code=HTTPStatus.NO_CONTENT)
def delete_camera(camera: Name, gallery: CurrentGallery) -> None:
    """Delete every sighting of a camera."""
    gallery.erase(Selection(camera=camera))
