"""Adding sightings."""

from datetime import timedelta
from http import HTTPStatus
from typing import Annotated, Self

from fastapi import File, Response, UploadFile
from pydantic import Field, model_validator

from app.api.access import CurrentCall, guarded_router, needs
from app.api.forms import Blankable, CaptureTime, Key, KnownName, Name, Strict, Time
from app.api.responses import validated
from app.api.uploads import Images
from app.gallery import enrolment
from app.gallery.enrolment import Entry
from app.gallery.pictures import Picture
from app.limits import MAX_HOURS_TO_END, MAX_IMAGES, MAX_LIMIT, MAX_OFFSET, Scope
from app.monitoring import stage
from app.schemas import Enrolled, Footage, KeyStates
from app.store import erasures, footage, sightings
from models.conditions import Condition
from models.parallel import background

router = guarded_router("/v1/cameras", "sightings")

_Offset = Annotated[float, Field(ge=0, le=MAX_OFFSET)]
_TIMES = ("first_seen", "captured_at", "last_seen")
_OFFSETS = ("first_offset", "offset", "last_offset")


class EnrolmentForm(Images):
    """Every optional field but `key` is given once for all images, or once per image."""

    per_image = (
        *Images.per_image,
        "person",
        "track",
        "recording",
        "track_recording",
        *_TIMES,
        *_OFFSETS,
    )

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
    first_seen: list[Blankable[CaptureTime]] = Field(
        [],
        description="When the image's track began. It needs `captured_at`.",
        examples=[["2027-01-01T08:59:58Z"]],
    )
    last_seen: list[Blankable[CaptureTime]] = Field(
        [],
        description="When the track ended, as far as known. A repeated key can bring a later one.",
        examples=[["2027-01-01T09:00:07Z"]],
    )
    key: list[Blankable[Key]] = Field(
        [],
        description="Your own id for each image. Sending it again returns the first sighting.",
        examples=[["frame-981-box-2"]],
    )

    recording: list[Blankable[Name]] = Field(
        [], description="The name of the video that the image is from.", examples=[["door.mp4"]]
    )
    track_recording: list[Blankable[Name]] = Field(
        [], description="The recording in which the image's track began, if that is another."
    )
    offset: list[Blankable[_Offset]] = Field(
        [], description="Seconds into the recording.", examples=[[39.2]]
    )
    first_offset: list[Blankable[_Offset]] = Field(
        [], description="Where in the recording the track began.", examples=[[37.2]]
    )
    last_offset: list[Blankable[_Offset]] = Field(
        [], description="Where in the recording the track ended.", examples=[[46.2]]
    )

    @model_validator(mode="after")
    def _ends_enclose(self) -> Self:
        for first, own, last in (_TIMES, _OFFSETS):
            self._check_end(first, "before", own)
            self._check_end(last, "after", own)
        return self

    def _check_end(self, name: str, side: str, own: str) -> None:
        ends, middles = self.each(getattr(self, name)), self.each(getattr(self, own))
        for row, (end, middle) in enumerate(zip(ends, middles, strict=True)):
            if end is None:
                continue
            if middle is None:
                raise ValueError(f"{name}: it needs {own}, which {self.called(row)} lacks")
            gap = end - middle if side == "after" else middle - end
            seconds = gap.total_seconds() if isinstance(gap, timedelta) else gap
            if not 0 <= seconds <= 3600 * MAX_HOURS_TO_END:
                raise ValueError(
                    f"{name}: it must be at the {own} of {self.called(row)}, "
                    f"or up to {MAX_HOURS_TO_END} hours {side} it"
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
        ends = self.first_seen, self.last_seen, self.first_offset, self.last_offset
        labels = [self.each(values) for values in (*fields, self.track_recording, *ends)]
        with stage("enrol_decode"), background("decode"):
            return list(map(Entry, self.decode(Picture.of), *labels))


@router.post(
    "/{camera:path}/sightings",
    dependencies=needs(Scope.ENROL),
    status_code=HTTPStatus.CREATED,
    response_model=Enrolled,
)
def enrol(camera: Name, form: Annotated[EnrolmentForm, File()], call: CurrentCall) -> Response:
    """Store all the images, or none. The camera comes into being on first use."""
    stored = enrolment.enrol(
        call.gallery, camera, form.entries(), may_read=Scope.SEARCH in call.scopes
    )
    stored.warnings += [
        f"{form.called(row)} is blank, so no search for a person will find it"
        for row, sighting in enumerate(stored.sightings)
        if sighting.condition is Condition.BLANK
    ]
    return validated(stored, HTTPStatus.CREATED)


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


class Sources(Strict):
    """Recordings' files, each by the SHA-256 with which its crops' keys begin."""

    sources: list[Annotated[str, Field(pattern="^[0-9a-f]{64}$")]] = Field(max_length=MAX_LIMIT)
    since: Time | None = Field(None, description="From when on to give `spans`.")


@router.post("/{camera:path}/recordings", dependencies=needs(Scope.ENROL))
def look_up_recordings(camera: KnownName, asked: Sources, call: CurrentCall) -> Footage:
    """Say where in some recordings crops were enrolled or deleted."""
    with call.gallery.database.read() as connection:
        return footage.of_sources(connection, camera, asked.sources, asked.since)
