"""What the server replies with. Its clients read replies into the same classes."""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from app.limits import Scope
from models.conditions import Condition

_NEXT = "`after` for the next page, if any."
_END = "The track's true end, if the caller gave it, or else that of these sightings."


class Sighting(BaseModel):
    """An enrolled crop."""

    model_config = ConfigDict(frozen=True, from_attributes=True)

    id: int = Field(description="Never given to another sighting.", examples=[17])
    camera: str = Field(examples=["door"])
    person: str | None = Field(examples=["visitor-12"])
    track: str | None = Field(description="Local to the camera.", examples=["42"])
    captured_at: datetime = Field(examples=["2027-01-01T09:00:00Z"])
    key: str | None = Field(description="The caller's own id.", examples=["frame-981-box-2"])
    condition: Condition
    track_id: int = Field(description="Without `track`, it is a track of its own.", examples=[5])
    recording: str | None = Field(examples=["door.mp4"])
    offset: float | None = Field(description="Seconds into the recording.", examples=[39.2])


class Enrolled(BaseModel):
    """One sighting for each image, in upload order."""

    sightings: list[Sighting]
    warnings: list[str] = Field(description="Images that were stored, but are of no use.")
    repeated: list[int] = Field(default=[], description="The ids of those that were there already.")


class KeyStates(BaseModel):
    """What has become of some of a camera's keys."""

    erased: list[str] = Field(description="Those whose sightings were deleted for good.")
    enrolled: list[str] = Field(description="Those that belong to a sighting.")


class FootageCrop(BaseModel):
    """A crop whose key gives its place in a recording."""

    key: str
    track_id: int
    own: bool = Field(description="Whether it is this camera's.")
    erased: bool = Field(description="Whether it has been deleted, or has expired.")
    expired: datetime | None = Field(default=None, description="Its time, if it only expired.")
    track: str | None = Field(default=None, description="Of a crop of our own, if not relabelled.")
    recording: str | None = Field(default=None, description="The one in which that track began.")


class Footage(BaseModel):
    """What has been enrolled from some recordings' files, in any camera."""

    crops: list[FootageCrop]
    doubtful: list[str] = Field(description="Files from which 0.2.0 may have erased other crops.")
    spans: list[tuple[datetime, datetime]] = Field(description="Of the tracks that it erased.")


class Page(BaseModel):
    """Sightings in order of enrolment, or its reverse."""

    sightings: list[Sighting]
    total: int = Field(description="How many pass the filters, on all pages.", examples=[1])
    max_id: int = Field(description="As a filter, this leaves out what came after the count.")
    next: int | None = Field(description=_NEXT, examples=[None])


class Track(BaseModel):
    """Those sightings of one pass through one camera that pass the filters."""

    id: int = Field(description="Never given to another track.", examples=[5])
    camera: str = Field(examples=["door"])
    track: str | None = Field(description="Null for a lone sighting.", examples=["42"])
    person: str | None = Field(
        description="Null unless they all carry this label.", examples=["visitor-12"]
    )
    sightings: int = Field(examples=[8])
    first_seen: datetime = Field(description=_END, examples=["2027-01-01T09:00:00Z"])
    last_seen: datetime = Field(description=_END, examples=["2027-01-01T09:00:07Z"])
    cover: int = Field(description="The id of the one that was enrolled first.", examples=[17])


class TrackPage(BaseModel):
    """Tracks in order of `cover`, or its reverse."""

    tracks: list[Track]
    max_id: int = Field(description="As a filter, this leaves out what came after the counts.")
    next: int | None = Field(description=_NEXT, examples=[None])


class Visit(BaseModel):
    """Tracks that Resight takes for one person, until six hours' silence. It is a proposal."""

    id: int = Field(
        description="The lowest of its tracks' ids. Linking may change it.", examples=[5]
    )
    tracks: list[Track] = Field(description="In order of time.")


class VisitPage(BaseModel):
    """Visits in order of their lowest `cover` or of time, or the reverse."""

    visits: list[Visit]
    max_id: int = Field(description="As a filter, this leaves out what came after the counts.")
    next: int | str | None = Field(description=_NEXT, examples=[None])


class Count(BaseModel):
    """A number, and the range that doubtful links leave. That is no confidence interval."""

    likely: int = Field(examples=[35])
    low: int = Field(examples=[33])
    high: int = Field(examples=[39])


class HourCount(Count):
    """The visits that were seen in one hour."""

    hour: datetime = Field(examples=["2027-01-01T09:00:00+01:00"])


class MoveCount(Count):
    """How often a visit went from one camera straight to another, within a quarter of an hour."""

    origin: str = Field(alias="from", examples=["door"])
    to: str = Field(examples=["yard"])


class Flows(BaseModel):
    """What the visits add up to."""

    visits: Count
    hours: list[HourCount] = Field(description="In order of time. Empty hours are left out.")
    moves: list[MoveCount] = Field(description="The commonest first.")
    tracks: int = Field(description="How many were counted.")
    untimed: int = Field(description="Those of them that may have only their time of enrolment.")
    linking: bool = Field(description="Whether some have yet to be linked, or linked again.")


class Person(BaseModel):
    """The sightings that carry one label."""

    name: str = Field(examples=["visitor-12"])
    made_up: bool = Field(description="Whether a confirmation made the name up.")
    sightings: int = Field(examples=[24])
    cameras: list[str] = Field(examples=[["door", "yard"]])
    first_seen: datetime = Field(examples=["2027-01-01T09:00:00Z"])
    last_seen: datetime = Field(examples=["2027-01-01T17:00:00Z"])
    cover: int = Field(description="The id of the sighting that was enrolled last.", examples=[17])


class PersonPage(BaseModel):
    """Persons in order of name."""

    persons: list[Person]
    total: int = Field(description="How many there are, on all pages.", examples=[1])
    next: str | None = Field(description=_NEXT, examples=[None])


class Camera(BaseModel):
    """A camera, and how many sightings it has."""

    name: str = Field(examples=["door"])
    sightings: int = Field(examples=[1204])


class Cameras(BaseModel):
    """Cameras in order of name."""

    cameras: list[Camera]


class Match(BaseModel):
    """A sighting, or the one that stands for its track or person."""

    rank: int = Field(examples=[1])
    sighting: Sighting
    distance: float = Field(description="Lower is closer.", examples=[0.12])


class Walk(BaseModel):
    """How long people take from one camera to another."""

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    origin: str = Field(validation_alias="from", serialization_alias="from", examples=["door"])
    destination: str = Field(validation_alias="to", serialization_alias="to", examples=["yard"])
    seconds: int = Field(description="The median, by the cameras' own clocks.", examples=[41])
    pairs: int = Field(description="About how many matches it rests on.", examples=[212])


class FusedMatch(Match):
    """A match in the fused ranking."""

    probability: float | None = Field(
        description="That this is the person; null when uncalibrated.", examples=[0.82]
    )
    walk: Walk | None = Field(default=None, description="Set if its time is usual for this walk.")


class Fused(BaseModel):
    """The methods' rankings made into one."""

    rule: str = Field(examples=["learned"])
    weights: dict[str, float] = Field(description="How much each method counted.")
    matches: list[FusedMatch]


class Searched(BaseModel):
    """What was eligible. Above 1,000 sightings, the tracks and cameras are estimates."""

    sightings: int = 0
    tracks: int = 0
    cameras: int = 0


class Answer(BaseModel):
    """The closest sightings, best first."""

    methods: dict[str, list[Match]] = Field(description="Each method's own ranking.")
    fused: Fused
    verdict: Literal["match", "no_match", "uncalibrated"] = Field(
        description="Of the first fused match. If `uncalibrated`, a warning says why.",
        examples=["uncalibrated"],
    )
    warnings: list[str] = Field(examples=[[]])
    bundle: str = Field(description="The id of the bundle whose distances these are.")
    searched: Searched = Searched()
    more: bool = Field(default=False, description="Whether a higher `limit` would give more.")

    def ids(self) -> list[int]:
        """Every sighting that is returned, the fused ranking's first."""
        rankings: list[Sequence[Match]] = [self.fused.matches, *self.methods.values()]
        return list(dict.fromkeys(match.sighting.id for one in rankings for match in one))


class Pair(BaseModel):
    """Two tracks from different cameras, each shown by a few of its sightings."""

    a: list[Sighting]
    b: list[Sighting]
    distance: float = Field(description="Lower is closer.", examples=[0.62])
    confidence: float | None = Field(
        default=None, description="For a doubtful link of a visit: the chance that it is right."
    )


class Queue(BaseModel):
    """The best pair comes first. No track or person is in two of them."""

    pairs: list[Pair]


class Recorded(BaseModel):
    """An answer that has been stored."""

    id: int = Field(description="For undoing it. Never given to another answer.", examples=[3])
    person: str | None = Field(
        description="The label that both tracks now carry, or null after a rejection.",
        examples=["person-3-9f2c"],
    )
    new: bool = Field(description="False if this API key had given the same answer before.")


class Watch(BaseModel):
    """A standing search for a person, a track or pictures."""

    id: int = Field(description="Never given to another watch.", examples=[3])
    state: Literal["watching", "uncalibrated", "ended"]
    obstacle: str | None = Field(description="Why it is uncalibrated, or has lost its subject.")
    person: str | None = Field(examples=["visitor-12"])
    track_id: int | None = Field(examples=[None])
    sighting: int | None = Field(description="One of that person or track.", examples=[17])
    pictures: int = Field(description="How many it holds. They are wiped when it ends.")
    shows_erased: bool = Field(
        description="Whether they matched a person who has been erased. Ending it then erases it."
    )
    note: str | None
    cameras: list[str] = Field(description="None stands for all.")
    false_alert_rate: float = Field(description="The one in force now.", examples=[0.001])
    automatic: bool = Field(description="Whether that rate follows its cameras' traffic.")
    catches: float = Field(
        description="About what share of the person's passes that rate catches.", examples=[0.7]
    )
    false_alerts_per_day: float = Field(description="At its cameras' recent pace.", examples=[0.8])
    created_at: datetime
    until: datetime
    expires_at: datetime | None = Field(
        description="When retention will end it by taking its subject, if that is before `until`."
    )
    key: str | None = Field(description="The API key that started it, if you may know.")
    alerts: int


class WatchPage(BaseModel):
    """Watches in order of id, or its reverse."""

    watches: list[Watch]
    next: int | None = Field(description=_NEXT, examples=[None])


class Erasure(BaseModel):
    """What a deletion would do. Give it `max_id` and `digest` to delete exactly these sightings."""

    total: int = Field(examples=[12])
    max_id: int
    digest: str
    watches: list[Watch] = Field(description="They would be deleted too, with their alerts.")
    resembling: list[Watch] = Field(description="Picture watches that may show the same person.")


class Alert(BaseModel):
    """A track that a watch found. It is a candidate for someone to judge."""

    id: int = Field(description="Never given to another alert.", examples=[12])
    created_at: datetime
    watch: int = Field(examples=[3])
    person: str | None = Field(description="Whom the watch looks for.", examples=["visitor-12"])
    note: str | None = Field(description="The watch's.")
    sighting: Sighting
    stranger_share: float | None = Field(
        description="Of strangers' tracks that look as alike. Null if it came with the name.",
        examples=[0.00004],
    )
    delivery: Literal["pending", "retrying", "delivered", "failed"] | None = Field(
        description="To the webhook, if the server has one."
    )


class AlertPage(BaseModel):
    """Alerts in the order in which they were raised, or its reverse."""

    alerts: list[Alert]
    next: int | None = Field(description=_NEXT, examples=[None])


class Standing(BaseModel):
    """An answer that has not been undone."""

    id: int = Field(examples=[3])
    same: bool
    key: str | None = Field(description="The name of the API key, if one was used.")
    time: datetime | None = Field(description="Null if an earlier release stored it.")


class PastAnswer(Standing):
    """An answer, with its tracks as in a pair. `b` is empty if `a` was compared with a picture."""

    a: list[Sighting]
    b: list[Sighting]
    person: str | None = Field(description="After a confirmation, the label that `a` now carries.")
    indirect: bool = Field(
        description="Whether a track of the same person stands in for a lost one."
    )


class AnswerPage(BaseModel):
    """Answers in the order in which they were given, or its reverse."""

    answers: list[PastAnswer]
    next: int | None = Field(description=_NEXT, examples=[None])


class Switch(BaseModel):
    """Which bundle is in use, and how far a switch has come."""

    active: str = Field(description="The bundle that searches and enrolment use.")
    pending: str | None = Field(description="The bundle being switched to, if any.")
    previous: str | None = Field(description="The bundle that reverting goes back to.")
    embedded: int = Field(description="Sightings that the pending bundle has; all, with none.")
    sightings: int
    error: str | None = Field(description="What holds the switch up. It is tried again and again.")


class Refined(BaseModel):
    """The metric that the site teaches itself."""

    adopted: bool = Field(description="Only if it did better on tracks that were held out.")
    pairs: int = Field(description="Those that were confirmed, or that looks and a walk support.")


class SiteState(BaseModel):
    """What the server has learned from its own gallery."""

    learning: bool = Field(description="Whether a learning that was asked for is under way.")
    outdated: bool = Field(description="Whether the server is due to learn again.")
    learned_at: datetime | None
    tracks: int = Field(description="How many it learned from.")
    seconds: float = Field(description="How long that took.")
    walks: list[Walk]
    people: dict[str, int] = Field(
        description="About how many people it has met, each under their commonest quality of crop.",
        examples=[{"colour": 412, "grey": 9}],
    )
    refinement: Refined
    enough_answers: str | None = Field(description="Why more answers in Review would add little.")


class JobState(BaseModel):
    """One kind of background work, as this server sees it."""

    name: str = Field(examples=["pipeline"])
    busy: bool
    remaining: int = Field(description="Items that it knows to be left.")
    error: str | None = Field(description="What holds it up. It is tried again and again.")


class JobStates(BaseModel):
    """When none is busy, the server has caught up with the changes that it has seen."""

    jobs: list[JobState]


class Action(StrEnum):
    """What was done. `view` is a crop's download, and `expire` a deletion by retention.

    `review` is a look at the queue; `confirm`, `reject` and `undo` are answers to it.
    """

    SEARCH = "search"
    LIST = "list"
    VIEW = "view"
    EXPORT = "export"
    REPORT = "report"
    LABEL = "label"
    REVIEW = "review"
    CONFIRM = "confirm"
    REJECT = "reject"
    UNDO = "undo"
    DELETE = "delete"
    EXPIRE = "expire"
    SWITCH = "switch"
    RETENTION = "retention"
    WATCH = "watch"
    UNWATCH = "unwatch"
    ALERT = "alert"


class Logged(BaseModel):
    """An entry of the audit log."""

    model_config = ConfigDict(from_attributes=True)

    id: int
    time: datetime
    action: Action
    key: str | None = Field(description="The name of the API key, if one was used.")
    bundle: str
    probe: str | None = Field(
        description="SHA-256 of a search's files or of a report, or `sighting:ID,ID`."
    )
    sightings: list[int] = Field(description="The ids that were returned or changed.")


class AuditPage(BaseModel):
    """Entries in the order in which they were written, or its reverse."""

    entries: list[Logged]
    next: int | None = Field(description=_NEXT, examples=[None])


class Caller(BaseModel):
    """The API key that a request came with."""

    name: str | None = Field(description="Null on a server with no keys.", examples=["front-desk"])
    scopes: list[Scope] = Field(description="With those that `admin` includes.")


class Problem(BaseModel):
    """Why a request was refused."""

    type: str = "about:blank"
    title: str = Field(default="", examples=["Unsupported Media Type"])
    status: int = Field(default=0, examples=[415])
    detail: str = Field(examples=["image 2 (notes.txt): not a JPEG, PNG, WebP or BMP image"])
    keys: list[str] = Field(default=[], description="With 409 and 410, the keys at fault.")
    tracks: list[str] = Field(default=[], description="With 410, the names of deleted tracks.")
