"""The bundle in use, and changing it."""

from http import HTTPStatus
from typing import Annotated

from fastapi import File, UploadFile
from pydantic import Field

from app.api.access import CurrentCall, guarded_router, needs
from app.api.forms import Strict
from app.gallery.bundles import has_better_starter
from app.jobs import switch, training
from app.jobs.training import Training
from app.limits import Scope
from app.schemas import Switch
from models.manifest import Manifest

router = guarded_router("/v1/bundle", "bundle")


class BundleForm(Strict):
    """A bundle's folder."""

    files: list[UploadFile] = Field(description="Each of its files, under its own name.")


class BundleInUse(Manifest):
    """A bundle's manifest."""

    better_starter: bool = Field(description="Whether this is an earlier release's starter.")


@router.get("", dependencies=needs(None))
def get_bundle(call: CurrentCall) -> BundleInUse:
    """Describe the bundle in use: its methods, its training data and its terms."""
    with call.gallery.view() as view:
        manifest = view.matcher.bundle.manifest
    return BundleInUse(**dict(manifest), better_starter=has_better_starter(manifest.id))


@router.get("/switch", dependencies=needs(None))
def get_switch(call: CurrentCall) -> Switch:
    """Report how far the re-embedding has come."""
    return switch.progress(call.gallery, call.jobs["switch"].state().error)


@router.post("/switch", dependencies=needs(Scope.ADMIN), status_code=HTTPStatus.ACCEPTED)
def switch_bundle(form: Annotated[BundleForm, File()], call: CurrentCall) -> Switch:
    """Re-embed the gallery in the background, and then change to this bundle."""
    files = {file.filename or "": file.file.read() for file in form.files}
    switch.begin(call.gallery, files, call.key)
    call.jobs["switch"].wake()
    return switch.progress(call.gallery)


@router.post("/revert", dependencies=needs(Scope.ADMIN), status_code=HTTPStatus.ACCEPTED)
def revert_bundle(call: CurrentCall) -> Switch:
    """Call off the switch in progress, or else switch back to the previous bundle."""
    switch.revert(call.gallery, call.key)
    call.jobs["switch"].wake()
    return switch.progress(call.gallery)


@router.get("/training", dependencies=needs(Scope.SEARCH))
def get_training(call: CurrentCall) -> Training:
    """Report how far the latest training has come, or how its bundle compares."""
    return training.state(call.gallery)


@router.post("/training", dependencies=needs(Scope.ADMIN), status_code=HTTPStatus.ACCEPTED)
def train_bundle(call: CurrentCall) -> Training:
    """Train a bundle on the gallery's people, in the background. Nothing changes until a switch."""
    training.begin(call.gallery, call.key)
    reply = training.state(call.gallery)
    call.jobs["training"].wake()
    return reply


@router.delete("/training", dependencies=needs(Scope.ADMIN), status_code=HTTPStatus.NO_CONTENT)
def discard_training(call: CurrentCall) -> None:
    """Stop the training, or throw away a bundle that has not been switched to."""
    training.discard(call.gallery)


@router.post("/training/switch", dependencies=needs(Scope.ADMIN), status_code=HTTPStatus.ACCEPTED)
def switch_to_trained(call: CurrentCall) -> Switch:
    """Begin a switch to the bundle that was trained."""
    training.adopt(call.gallery, call.key)
    call.jobs["switch"].wake()
    return switch.progress(call.gallery)
