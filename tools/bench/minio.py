"""A MinIO server on loopback, for tests and benchmarks, and a plain client that owes Quire nothing."""

import contextlib
import hashlib
import hmac
import http.client
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote
from xml.etree import ElementTree

from tools.bench.proxy import HOST

PROGRAMS = Path(__file__).resolve().parents[2] / ".conda-s3" / "bin"
ACCESS_KEY = "quire-test-access-key"
SECRET_KEY = "quire-test-secret-key"
REGION = "us-east-1"


def settings(url: str) -> dict[str, str]:
    """An environment like this one, in which AWS clients reach `url` and nothing else."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("AWS_") and not name.lower().endswith("_proxy")
    }
    return kept | {
        "AWS_ENDPOINT_URL": url,
        "AWS_REGION": REGION,
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


class Client:
    """One connection, for one thread. Paths have the form `bucket/key`."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.connection = http.client.HTTPConnection(HOST, port)
        self.last_used = 0.0

    def send(
        self,
        method: str,
        path: str,
        query: dict[str, str] | None = None,
        body: bytes = b"",
        headers: dict[str, str] | None = None,
    ) -> tuple[int, bytes]:
        """Signs a request with Signature Version 4, and returns the reply's status and body."""
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        signed = (headers or {}) | {
            "host": f"{HOST}:{self.port}",
            "x-amz-content-sha256": hashlib.sha256(body).hexdigest(),
            "x-amz-date": now,
        }
        names = sorted(signed)
        target = quote(f"/{path}")
        asked = "&".join(f"{k}={quote(v, safe='')}" for k, v in sorted((query or {}).items()))
        lines = [method, target, asked, *(f"{name}:{signed[name]}" for name in names), ""]
        canonical = "\n".join([*lines, ";".join(names), signed["x-amz-content-sha256"]])
        scope = f"{now[:8]}/{REGION}/s3/aws4_request"
        text = f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{hashlib.sha256(canonical.encode()).hexdigest()}"
        key = f"AWS4{SECRET_KEY}".encode()
        for part in [*scope.split("/"), text]:
            key = hmac.digest(key, part.encode(), "sha256")
        signed["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={ACCESS_KEY}/{scope}, "
            f"SignedHeaders={';'.join(names)}, Signature={key.hex()}"
        )
        if time.monotonic() > self.last_used + 5:
            self.connection.close()  # The server may have.
        self.last_used = time.monotonic()
        self.connection.request(method, f"{target}?{asked}" if asked else target, body, signed)
        reply = self.connection.getresponse()
        return reply.status, reply.read()

    def call(
        self,
        method: str,
        path: str,
        query: dict[str, str] | None = None,
        body: bytes = b"",
        headers: dict[str, str] | None = None,
    ) -> bytes:
        status, reply = self.send(method, path, query, body, headers)
        if status >= 300:
            raise OSError(f"{method} {path}: {status} {reply!r}")
        return reply

    def keep_versions(self, bucket: str) -> None:
        body = b"<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>"
        self.call("PUT", bucket, {"versioning": ""}, body)

    def versions(self, bucket: str, prefix: str = "") -> list[tuple[str, str]]:
        """The key and the id of every version that holds bytes, old or current."""
        query, found = {"versions": "", "prefix": prefix}, []
        while True:
            page = ElementTree.fromstring(self.call("GET", bucket, query))
            for item in page.iterfind("{*}Version"):
                found.append((item.findtext("{*}Key", ""), item.findtext("{*}VersionId", "")))
            if page.findtext("{*}IsTruncated") != "true":
                return found
            query["key-marker"] = page.findtext("{*}NextKeyMarker", "")
            query["version-id-marker"] = page.findtext("{*}NextVersionIdMarker", "")


@contextlib.contextmanager
def serve(folder: Path) -> Iterator[int]:
    """Runs the server on the data in `folder`, and gives its port."""
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    environment = {
        "HOME": str(folder),
        "MINIO_ROOT_USER": ACCESS_KEY,
        "MINIO_ROOT_PASSWORD": SECRET_KEY,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
        "MINIO_SCANNER_SPEED": "slowest",
        "MINIO_API_ODIRECT": "off",
    }
    (folder / "data").mkdir(parents=True, exist_ok=True)
    command = [
        f"{PROGRAMS}/minio",
        "server",
        "--quiet",
        f"--address={HOST}:{port}",
        f"{folder}/data",
    ]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log) as server,
    ):
        try:
            wait_until_ready(server, port, folder / "log")
            yield port
        finally:
            server.kill()


def wait_until_ready(server: subprocess.Popen[bytes], port: int, log: Path) -> None:
    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            Client(port).call("GET", "")
            return
        time.sleep(0.05)
    raise OSError(f"MinIO did not start: {log.read_text()}")
