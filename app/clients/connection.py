"""HTTP connections to the servers that the user names."""

import ssl

import httpx

from app.clients.errors import SourceError

_TIMEOUT = httpx.Timeout(120, connect=10)


def connect(url: str, tls: ssl.SSLContext | None = None) -> httpx.Client:
    """Open a direct connection: a proxy from the environment would be sent pictures of people."""
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL as error:
        raise SourceError(f"{url!r} is not a URL: {error}") from None
    if address.scheme not in ("http", "https") or not address.host:
        raise SourceError(f"{url!r} is not a URL that starts with http:// or https://")
    verify = tls or ssl.create_default_context()
    return httpx.Client(base_url=address, verify=verify, timeout=_TIMEOUT, trust_env=False)


def place(http: httpx.Client) -> str:
    """A server's address for a message, without any password."""
    return f"{http.base_url.scheme}://{http.base_url.netloc.decode()}"
