"""How long sightings are kept."""

from typing import Annotated

from pydantic import Field

from app import audit
from app.api.routes.dependencies import CurrentService, KeyName
from app.api.routes.fields import Name
from app.api.routes.forms import Strict
from app.api.routes.guard import guarded_router, needs
from app.audit import Action, Event
from app.gallery import retention
from app.limits import MAX_RETENTION_DAYS, Scope

router = guarded_router("/v1/retention", "retention")

Days = Annotated[float, Field(gt=0, le=MAX_RETENTION_DAYS, strict=True)]


class Retention(Strict):
    """Days to keep a sighting after its `captured_at`. Null is for ever."""

    days: Days | None = Field(None, description="For cameras not named below.", examples=[30])
    cameras: dict[Name, Days | None] = Field({}, examples=[{"door": 7, "vault": None}])


@router.get("", dependencies=needs(Scope.ADMIN))
def get_retention(service: CurrentService) -> Retention:
    """Read the policy."""
    with service.database.read() as connection:
        return Retention(**retention.policy(connection)._asdict())


@router.put("", dependencies=needs(Scope.ADMIN))
def set_retention(policy: Retention, service: CurrentService, key: KeyName) -> Retention:
    """Replace the policy. Whatever is older is deleted from now on, in the background."""
    with service.database.write() as connection:
        retention.set_policy(connection, retention.Policy(policy.days, policy.cameras))
        audit.append(connection, [Event(Action.RETENTION, key, service.gallery.matcher.id, [])])
    service.expiring.wake()
    return policy
