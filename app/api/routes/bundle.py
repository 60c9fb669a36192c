"""The bundle in use, and changing it."""

from http import HTTPStatus
from typing import Annotated

from fastapi import File, UploadFile
from pydantic import Field

from app.api.routes.dependencies import CurrentService, KeyName
from app.api.routes.forms import Strict
from app.api.routes.guard import guarded_router, needs
from app.gallery.switch import Progress
from app.limits import Scope
from models.manifest import Manifest

router = guarded_router("/v1/bundle", "bundle")


class BundleForm(Strict):
    """A bundle's folder."""

    files: list[UploadFile] = Field(description="Each of its files, under its own name.")


@router.get("", dependencies=needs(None))
def get_bundle(service: CurrentService) -> Manifest:
    """Describe the bundle in use: its methods, its training data and its terms."""
    with service.gallery.view() as view:
        return view.matcher.bundle.manifest


@router.get("/switch", dependencies=needs(None))
def get_switch(service: CurrentService) -> Progress:
    """Report how far the re-embedding has come."""
    return service.switch.progress()


@router.post("/switch", dependencies=needs(Scope.ADMIN), status_code=HTTPStatus.ACCEPTED)
def switch_bundle(
    form: Annotated[BundleForm, File()], service: CurrentService, key: KeyName
) -> Progress:
    """Re-embed the gallery in the background, and then change to this bundle."""
    service.switch.begin({file.filename or "": file.file.read() for file in form.files}, key)
    service.switching.wake()
    return service.switch.progress()


@router.post("/revert", dependencies=needs(Scope.ADMIN), status_code=HTTPStatus.ACCEPTED)
def revert_bundle(service: CurrentService, key: KeyName) -> Progress:
    """Call off the switch in progress, or else switch back to the previous bundle."""
    service.switch.revert(key)
    service.switching.wake()
    return service.switch.progress()
