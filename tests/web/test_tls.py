"""The pages behind a proxy that ends TLS, all on loopback."""

import http.client
import shutil
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from app.web.access import SESSION
from tests.conftest import KEYS
from tests.web.conftest import on_empty_database


class Forward(BaseHTTPRequestHandler):
    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        upstream = http.client.HTTPConnection(self.server.upstream)
        upstream.request(self.command, self.path, body, dict(self.headers) | {"X-Forwarded-Proto": "https"})
        reply = upstream.getresponse()
        self.send_response_only(reply.status)
        for name, value in reply.getheaders():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.read())
        upstream.close()

    do_GET = do_POST = forward


@pytest.fixture
def proxy(address, tmp_path):
    """Its port."""
    if shutil.which("openssl") is None:
        pytest.skip("openssl is not on PATH")
    pem = tmp_path / "proxy.pem"
    new = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=restock.test"]
    subprocess.run([*new, "-keyout", pem, "-out", pem], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    with ThreadingHTTPServer(("127.0.0.1", 0), Forward) as server:
        server.upstream = address.removeprefix("http://")
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever).start()
        yield server.server_port
        server.shutdown()


@on_empty_database
def test_a_sign_in_over_tls_sets_a_cookie_that_is_never_sent_in_the_clear(browser, address, proxy):
    with browser.new_context(ignore_https_errors=True) as context:
        page = context.new_page()
        page.goto(f"https://restock.test:{proxy}/app/jobs")
        page.get_by_label("Key").fill(KEYS["viewer"])
        page.keyboard.press("Enter")
        page.wait_for_url(f"https://restock.test:{proxy}/app/jobs")
        (cookie,) = [each for each in context.cookies() if each["name"] == SESSION]
        assert (cookie["secure"], cookie["httpOnly"], cookie["sameSite"]) == (True, True, "Lax")
        page.goto(address.replace("127.0.0.1", "restock.test") + "/app/jobs")
        assert "/app/sign-in" in page.url
