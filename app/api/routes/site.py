"""What the server has learned from its own gallery."""

from http import HTTPStatus

from app.api.access import CurrentCall, guarded_router, needs
from app.gallery.gallery import View
from app.limits import Scope
from app.schemas import Refined, SiteState, Walk
from app.store import answers, sites

RECENT, _FEW_CONFIRMED = 50, 0.2
_MANY_PAIRS = 1000

router = guarded_router("/v1/site", "site")


@router.get("", dependencies=needs(Scope.SEARCH))
def get_site(call: CurrentCall) -> SiteState:
    """List the walks between cameras, and say what verdicts rest on."""
    with call.gallery.view() as view:
        return _describe(view)


@router.post("/learn", dependencies=needs(Scope.ADMIN), status_code=HTTPStatus.ACCEPTED)
def learn_site(call: CurrentCall) -> SiteState:
    """Learn now. `learning` is true until all that is enrolled is learned, indexed and linked."""
    with call.gallery.database.write() as connection:
        sites.ask(connection)
    reply = get_site(call)
    call.jobs["pipeline"].wake()
    return reply


def _describe(view: View) -> SiteState:
    """The site that searches use, and whether another is on its way."""
    (connection, matcher, _), site = view, view.site
    now, last = sites.progress(connection), sites.latest(connection, matcher.id)
    refinement = site.refinement
    return SiteState(
        learning=now.asked > sites.answered(connection),
        outdated=sites.outdated(now, last),
        learned_at=last.ended if last else None,
        tracks=last.tracks if last else 0,
        seconds=round(last.seconds, 2) if last else 0,
        walks=[Walk(**walk._asdict()) for walk in site.walks],
        people=site.people,
        refinement=Refined(adopted=bool(refinement.maps), pairs=refinement.pairs),
        enough_answers=_enough_answers(view),
    )


def _enough_answers(view: View) -> str | None:
    """Only confirmations teach, and the queue offers the likeliest first."""
    recent, refinement = answers.recent(view.connection, RECENT), view.site.refinement
    if len(recent) == RECENT and sum(recent) < _FEW_CONFIRMED * RECENT:
        return f"only {sum(recent)} of the last {RECENT} answers were confirmations"
    if refinement.maps and refinement.pairs >= _MANY_PAIRS:
        return f"the site already learns from {refinement.pairs:,} pairs"
    return None
