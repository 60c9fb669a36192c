"""Where a process that `run_apart` starts begins."""

from app.jobs.process import answer

answer()
