"""Networks that the user names as a file on the Hugging Face Hub."""

import re
from importlib.util import find_spec
from pathlib import Path

from models.errors import ResightError

_REFERENCE = re.compile(r"hf:(?P<repo>[^/@]+/[^/@]+)(@(?P<revision>[^/]+))?/(?P<file>.+)")


def download(reference: str) -> Path:
    """Fetch `hf:OWNER/REPO[@REVISION]/FILE` into the Hub's cache."""
    repo, file, revision = _parse(reference)
    if not find_spec("huggingface_hub"):
        raise ResightError('a hf: source needs the "hub" extra: pip install ".[hub]"')
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repo, file, revision=revision))
    except Exception as error:  # The Hub passes on its HTTP and Xet libraries' own errors.
        raise ResightError(f"{reference} could not be downloaded: {error}") from None


def cached(reference: str) -> Path | None:
    """Find what was downloaded before, without asking the Hub."""
    repo, file, revision = _parse(reference)
    if not find_spec("huggingface_hub"):
        return None
    from huggingface_hub import try_to_load_from_cache

    try:
        found = try_to_load_from_cache(repo, file, revision=revision)
    except ValueError as error:
        raise ResightError(f"{reference}: {error}") from None
    return Path(found) if isinstance(found, str) else None


def _parse(reference: str) -> tuple[str, str, str | None]:
    if not (parts := _REFERENCE.fullmatch(reference)):
        raise ResightError(f"{reference} must name a file in the repository: hf:OWNER/REPO/FILE")
    return parts["repo"], parts["file"], parts["revision"]
