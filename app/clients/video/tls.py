"""Verification of `rtsps://` cameras. No message quotes any part of an address."""

import selectors
import socket
import ssl
import threading
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from app.clients.errors import SourceError

_PORT = 322
_WRONG_NAME = (62, 64)  # OpenSSL's codes, for which Python's message quotes the host.


class Verifier:
    """Trusts the system's authorities, or else only `certificate`, whatever host that names.

    FFmpeg refuses a certificate without saying why, and cannot accept one that names no host or
    only an IP address, as cameras' own do. So Python shakes hands first, and with a given
    certificate it also carries the stream.
    """

    def __init__(self, certificate: Path | None) -> None:
        self._given = certificate is not None
        try:
            self._context = ssl.create_default_context(cafile=certificate)
        except OSError as error:
            cause = "it is not a PEM file" if isinstance(error, ssl.SSLError) else error.strerror
            raise SourceError(f"its certificate cannot be read: {cause}") from None
        self._context.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN
        if self._given:
            self._context.check_hostname = False
            self._context.set_ciphers("DEFAULT:@SECLEVEL=1")  # Cameras keep old keys and ciphers.

    def route(self, address: str, timeout: float) -> str:
        """Verify the camera, and return the address that FFmpeg should now open, once."""
        camera = self._connect(address, timeout)
        if not self._given:
            camera.close()
            return address
        listener = socket.create_server(("127.0.0.1", 0))
        listener.settimeout(timeout)
        threading.Thread(target=_relay, args=(listener, camera), daemon=True).start()
        place = urlsplit(address).netloc
        login, at, _ = place.rpartition("@")
        rest = address.removeprefix(f"rtsps://{place}")
        return f"rtsp://{login}{at}127.0.0.1:{listener.getsockname()[1]}{rest}"

    def _connect(self, address: str, timeout: float) -> ssl.SSLSocket:
        try:
            parts = urlsplit(address)
            with socket.create_connection(
                (parts.hostname or "", parts.port or _PORT), timeout
            ) as tcp:
                return self._context.wrap_socket(tcp, server_hostname=parts.hostname)
        except ssl.SSLCertVerificationError as error:
            why = (
                "it names another host"
                if error.verify_code in _WRONG_NAME
                else error.verify_message
            )
            advice = (
                "check the file given for it"
                if self._given
                else "to trust it, give a copy as --certificate or in the file of cameras"
            )
            cause = f"its certificate is not trusted ({why}); {advice}"
        except ssl.SSLError as error:
            cause = f"no TLS connection could be made ({error.reason})"
        except OSError as error:
            cause = error.strerror or "no answer"
        except ValueError:
            cause = "its address is malformed"
        raise SourceError(cause)


def ffmpeg_options() -> dict[str, str]:
    """PyAV 18 verifies only if asked, and its wheels seek authorities where Red Hat has them."""
    authorities = ssl.get_default_verify_paths().cafile
    return {"tls_verify": "1"} | ({"ca_file": authorities} if authorities else {})


def _relay(listener: socket.socket, camera: ssl.SSLSocket) -> None:
    """Pass bytes between the camera and the first caller, until either hangs up."""
    with suppress(OSError), camera, selectors.DefaultSelector() as selector:
        with listener:
            player, _ = listener.accept()
        with player:
            camera.setblocking(False)  # What arrives may be TLS's own, or part of a record.
            selector.register(camera, selectors.EVENT_READ, (camera, player))
            selector.register(player, selectors.EVENT_READ, (player, camera))
            while True:
                for key, _ in selector.select():
                    source, sink = key.data
                    with suppress(ssl.SSLWantReadError):
                        if not (data := source.recv(2**16)):
                            return
                        sink.sendall(data)
