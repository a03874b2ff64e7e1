"""A gallery behind a real nginx, with its default limits and with those that the manual gives."""

import shutil
import socket
import subprocess

import pytest

from support.docs import blocks_of
from support.environment import require
from support.galleries import numbered, random_vectors
from support.servers import free_port, wait_until
from voxveil import Client
from voxveil.errors import TooLargeError

DEFAULTS = "location / { proxy_pass http://127.0.0.1:8000; }"
((_, MANUAL),) = blocks_of("docs/operations.md", "nginx")
_FILE = """
daemon off; master_process off; pid nginx.pid; error_log log warn;
events {{}}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path unused; uwsgi_temp_path unused; scgi_temp_path unused;
    server {{ listen 127.0.0.1:{port}; {location} }}
}}
"""


@pytest.fixture
def behind_nginx(serve, tmp_path):
    """Opens a gallery through an nginx with this `location` block."""
    require(nginx := shutil.which("nginx") or shutil.which("/usr/sbin/nginx"), "nginx")
    server, port, started = serve("--behind-proxy"), free_port(), []

    def listening():
        assert started[0].poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    def open_gallery(location):
        location = location.replace("http://127.0.0.1:8000", server.url)
        (tmp_path / "nginx.conf").write_text(_FILE.format(port=port, location=location))
        started.append(subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "log"]))
        wait_until(listening, "nginx")
        return Client(f"http://127.0.0.1:{port}", api_key=server.api_key).gallery()

    yield open_gallery
    for process in started:
        process.terminate()
        process.wait()


def test_the_defaults_carry_4096_voices_and_then_the_cause_is_named(behind_nginx):
    gallery, vectors = behind_nginx(DEFAULTS), random_vectors(4097)
    for start, end in [(0, 256), (256, 257), (257, 4096)]:
        gallery.add_embeddings(numbered(end - start, start), vectors[start:end])
    with pytest.raises(TooLargeError, match="client_max_body_size"):
        gallery.add_embeddings(["one more"], vectors[4096:])
    assert gallery.search(vectors[256])[0].speaker == "voice 256"


def test_the_manuals_configuration_carries_the_largest_bodies(behind_nginx, tmp_path):
    gallery, vectors = behind_nginx(MANUAL), random_vectors(10)
    # Laid out as for a million voices, whose blocks, manifest and queries are the largest.
    gallery._writer.add(numbered(10), vectors, "refuse", more_to_come=1_000_000)
    gallery.remove("voice 0")
    assert gallery.search(vectors[7])[0].speaker == "voice 7"
    assert "temporary file" not in (tmp_path / "log").read_text()
