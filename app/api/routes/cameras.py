"""Cameras. One exists for as long as it has sightings."""

from http import HTTPStatus

from pydantic import BaseModel, Field

from app.api.routes.dependencies import CurrentService, KeyName
from app.api.routes.fields import Name
from app.api.routes.guard import guarded_router, needs
from app.gallery.records import Selection
from app.gallery.sql import scenes
from app.limits import Scope

router = guarded_router("/v1/cameras", "cameras")


class Camera(BaseModel):
    """A camera, and how many sightings it has."""

    name: str = Field(examples=["door"])
    sightings: int = Field(examples=[1204])


class Cameras(BaseModel):
    """Cameras in order of name."""

    cameras: list[Camera]


@router.get("", dependencies=needs(Scope.SEARCH))
def list_cameras(service: CurrentService) -> Cameras:
    """List the cameras, with a count of sightings for each."""
    with service.database.read() as connection:
        counts = scenes.cameras(connection)
    return Cameras(cameras=[Camera(name=name, sightings=count) for name, count in counts.items()])


@router.delete("/{camera:path}", dependencies=needs(Scope.ADMIN), status_code=HTTPStatus.NO_CONTENT)
def delete_camera(camera: Name, service: CurrentService, key: KeyName) -> None:
    """Delete every sighting of a camera."""
    service.gallery.erase(Selection(camera=camera), key)
