"""What the server has learned from its own gallery."""

from http import HTTPStatus

from app.api.access import CurrentCall, guarded_router, needs
from app.gallery.status import describe
from app.limits import Scope
from app.schemas import SiteState
from app.store import sites

router = guarded_router("/v1/site", "site")


@router.get("", dependencies=needs(Scope.SEARCH))
def get_site(call: CurrentCall) -> SiteState:
    """List the walks between cameras, and say what verdicts rest on."""
    with call.gallery.view() as view:
        return describe(view)


@router.post("/learn", dependencies=needs(Scope.ADMIN), status_code=HTTPStatus.ACCEPTED)
def learn_site(call: CurrentCall) -> SiteState:
    """Learn now. `learning` is true until all that is enrolled is learned, indexed and linked."""
    with call.gallery.database.write() as connection:
        sites.ask(connection)
    reply = get_site(call)
    call.jobs["pipeline"].wake()
    return reply
