"""The list of a server's jobs, and how often each looks for work."""

from collections.abc import Callable
from functools import partial

from app.gallery.gallery import Gallery
from app.jobs import retention, switch, training, watching
from app.jobs.backfill import Backfill
from app.jobs.pipeline import Pipeline
from app.jobs.runner import Job, Jobs
from app.jobs.webhook import Webhook


def all_jobs(gallery: Gallery, trainer: training.Trainer | None) -> Jobs:
    """They are yet to be started. Each comes after those that can give it work."""

    def in_turns(name: str, work: Callable[[], int], period: float) -> Job:
        """A job that one replica at a time does for all."""

        def step() -> int:
            with gallery.database.alone(name) as our_turn:
                return our_turn and work()

        return Job(name, step, period)

    pipeline, webhook = Pipeline(gallery), in_turns("webhook", Webhook(gallery).step, 1)
    gallery.changed = pipeline.changed
    jobs = [
        in_turns("retention", partial(retention.expire, gallery), 60),
        in_turns("training", partial(training.step, gallery, trainer), 5),
        Job("switch", partial(switch.advance, gallery), 1 if gallery.database.shared else 60),
        in_turns("backfill", Backfill(gallery).step, 1),
        pipeline,
        in_turns("watching", watching.Watching(gallery, webhook.wake).step, watching.PERIOD),
        webhook,
        Job("audit", gallery.log.flush, 0.2),
    ]
    return Jobs(jobs, gallery.closing)
