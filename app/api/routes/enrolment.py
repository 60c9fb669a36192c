"""Adding sightings."""

from http import HTTPStatus
from typing import Annotated, Self

from fastapi import File, UploadFile
from pydantic import Field, model_validator

from app.api.access import CurrentCall, guarded_router, needs
from app.api.forms import Blankable, CaptureTime, Key, KnownName, Name, Strict
from app.api.uploads import Images
from app.gallery import enrolment
from app.gallery.enrolment import Entry
from app.gallery.pictures import Picture
from app.limits import MAX_IMAGES, MAX_LIMIT, MAX_OFFSET, Scope
from app.monitoring import stage
from app.schemas import Enrolled, KeyStates
from app.store import erasures, sightings
from models.conditions import Condition
from models.parallel import background

router = guarded_router("/v1/cameras", "sightings")


class EnrolmentForm(Images):
    """Every optional field but `key` is given once for all images, or once per image."""

    per_image = (*Images.per_image, "person", "track", "captured_at", "recording", "offset")

    images: list[UploadFile] = Field(
        min_length=1, max_length=MAX_IMAGES, description="JPEG, PNG, WebP or BMP files."
    )
    person: list[Blankable[Name]] = Field(
        [], description="Who this is, if known.", examples=[["visitor-12"]]
    )
    track: list[Blankable[Name]] = Field(
        [], description="One pass of one person through this camera.", examples=[["42"]]
    )
    captured_at: list[Blankable[CaptureTime]] = Field(
        [],
        description="ISO 8601 with an offset, or Unix seconds. The default is now.",
        examples=[["2027-01-01T09:00:00Z"]],
    )
    key: list[Blankable[Key]] = Field(
        [],
        description="Your own id for each image. Sending it again returns the first sighting.",
        examples=[["frame-981-box-2"]],
    )

    recording: list[Blankable[Name]] = Field(
        [], description="The name of the video that the image is from.", examples=[["door.mp4"]]
    )
    offset: list[Blankable[Annotated[float, Field(ge=0, le=MAX_OFFSET)]]] = Field(
        [], description="Seconds into the recording.", examples=[[39.2]]
    )

    @model_validator(mode="after")
    def _one_key_each(self) -> Self:
        if keys := [key for key in self.key if key]:
            if len(self.key) != len(self.images):
                raise ValueError(
                    f"key: give one per image; got {len(self.key)} for {len(self.images)} images"
                )
            if len(set(keys)) < len(keys):
                raise ValueError("key: two images have the same key")
        return self

    def entries(self) -> list[Entry]:
        """Each image's crop, with its labels."""
        fields = self.captured_at, self.person, self.track, self.key, self.recording, self.offset
        labels = [self.each(values) for values in fields]
        with stage("enrol_decode"), background("decode"):
            return list(map(Entry, self.decode(Picture.of), *labels))


@router.post(
    "/{camera:path}/sightings", dependencies=needs(Scope.ENROL), status_code=HTTPStatus.CREATED
)
def enrol(camera: Name, form: Annotated[EnrolmentForm, File()], call: CurrentCall) -> Enrolled:
    """Store all the images, or none. The camera comes into being on first use."""
    stored = enrolment.enrol(
        call.gallery, camera, form.entries(), may_read=Scope.SEARCH in call.scopes
    )
    warnings = [
        f"{form.called(row)} is blank, so no search for a person will find it"
        for row, sighting in enumerate(stored)
        if sighting.condition is Condition.BLANK
    ]
    return Enrolled(sightings=stored, warnings=warnings)


class Keys(Strict):
    """Keys of one camera."""

    keys: list[Key] = Field(max_length=MAX_LIMIT, examples=[["frame-981-box-2"]])


@router.post("/{camera:path}/keys", dependencies=needs(Scope.ENROL))
def look_up_keys(camera: KnownName, asked: Keys, call: CurrentCall) -> KeyStates:
    """Say which keys were erased and which are enrolled, as sending their images would."""
    with call.gallery.database.read() as connection:
        live = sightings.by_key(connection, camera, asked.keys)
        erased = erasures.erased(connection, camera, asked.keys)
    return KeyStates(erased=erased, enrolled=[key for key in asked.keys if key in live])
