"""Cameras over TLS, which each release of PyAV must treat alike."""

import os
import shutil
import threading
from contextlib import contextmanager

import av
import pytest

from app.clients.errors import SourceError
from app.clients.video.decoding import open_input
from app.clients.video.streams import Stream
from app.clients.video.tls import ffmpeg_options
from tests.app.clients.processes import eventually
from tests.harness.filmed import write_recording
from tests.harness.rtsp import PASSWORD, Cameras, write_certificate


@pytest.fixture
def serve(tmp_path):
    if not shutil.which("mediamtx"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("mediamtx is not installed")
    write_recording(tmp_path / "a.mp4", [0])
    return lambda certificate: Cameras(tmp_path, tmp_path / "a.mp4", certificate=certificate)


@pytest.fixture
def authority(tmp_path):
    return write_certificate(tmp_path / "authority.pem", "/CN=Maker")


def issued(authority, name):
    signer = ["-CA", authority, "-CAkey", authority.with_suffix(".key")]
    extensions = ["-addext", "basicConstraints=CA:FALSE", "-addext", f"subjectAltName={name}"]
    return write_certificate(authority.with_name("issued.pem"), "/CN=door", *signer, *extensions)


@contextmanager
def reading(address, certificate=None):
    stream, stop = Stream("door", address, certificate), threading.Event()
    reader = threading.Thread(target=stream.run, args=[stop])
    reader.start()
    try:
        yield stream
    finally:
        stop.set()
        reader.join()


def plays(address, certificate=None):
    with reading(address, certificate) as stream:
        return stream.take(30) is not None


def refusal(caplog, address, certificate=None):
    caplog.clear()
    with reading(address, certificate) as stream:
        eventually(lambda: caplog.messages, "a warning")
    assert not stream.received
    assert PASSWORD not in caplog.text
    assert "127.0.0.1" not in caplog.text
    return caplog.messages[0]


@pytest.mark.parametrize("subject", ["/CN=camera", "/CN=192.0.2.1", "/O=Maker"])
def test_a_cameras_own_certificate_is_trusted_only_when_given(
    tmp_path, serve, authority, caplog, subject
):
    own = write_certificate(tmp_path / "own.pem", subject)
    with serve(own) as cameras:
        (address,) = cameras.secure
        assert "not trusted (self-signed certificate); to trust it" in refusal(caplog, address)
        assert "not trusted" in refusal(caplog, address, authority)
        assert plays(address, own)


def test_a_makers_certificate_or_its_authority_can_be_given(serve, authority):
    with serve(own := issued(authority, "DNS:camera")) as cameras:
        assert plays(cameras.secure[0], own)
        assert plays(cameras.secure[0], authority)


def test_the_systems_authorities_vouch_only_for_the_host_they_name(
    serve, authority, caplog, monkeypatch
):
    monkeypatch.setenv("SSL_CERT_FILE", str(authority))
    with serve(issued(authority, "IP:127.0.0.1")) as cameras:
        assert plays(cameras.secure[0])
    with serve(issued(authority, "DNS:camera")) as cameras:
        assert "it names another host" in refusal(caplog, cameras.secure[0])


def test_ffmpeg_verifies_its_own_connection_too(serve, authority):
    with serve(authority) as cameras:
        assert plays(cameras.secure[0], authority)
        with pytest.raises(av.FFmpegError, match="Input/output error"):
            open_input(cameras.secure[0], {"rtsp_transport": "tcp"} | ffmpeg_options(), 10)


def test_other_failures_are_named(serve, authority, caplog, monkeypatch):
    with serve(authority) as cameras:
        (address,) = cameras.secure
        assert "401" in refusal(caplog, address.replace("@", "-not@"), authority)
        monkeypatch.setattr("app.clients.video.streams._TIMEOUT", 2)
        plain = refusal(caplog, cameras.addresses[0].replace("rtsp:", "rtsps:"))
        assert "no TLS connection" in plain or "no answer" in plain
    assert "Connection refused" in refusal(caplog, address)
    assert "malformed" in refusal(caplog, address.replace("@", "/@"))


def test_a_certificate_that_cannot_serve_is_refused_at_once(tmp_path, authority):
    with pytest.raises(SourceError, match="must start with rtsps://"):
        Stream("door", "rtsp://127.0.0.1:1/a", authority)
    with pytest.raises(SourceError, match=r"door: .* No such file"):
        Stream("door", "rtsps://127.0.0.1:1/a", tmp_path / "missing.pem")
    with pytest.raises(SourceError, match="not a PEM file"):
        Stream("door", "rtsps://127.0.0.1:1/a", authority.with_suffix(".key"))
