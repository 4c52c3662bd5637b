"""A real MinIO for the session, and for each test a new bucket behind a proxy."""

import itertools
import os
from unittest import mock

import pytest
from tools.bench import minio
from tools.bench.proxy import Proxy

BUCKETS = (f"bucket-{number}" for number in itertools.count())


@pytest.fixture(scope="package")
def minio_port(tmp_path_factory):
    with minio.serve(tmp_path_factory.mktemp("minio")) as port:
        yield port


@pytest.fixture
def store(minio_port):
    """A client that goes to the server directly."""
    client = minio.Client(minio_port)
    yield client
    client.connection.close()


@pytest.fixture
def proxy(minio_port):
    """What Quire talks to, in this process and in those that it starts."""
    with Proxy(minio_port) as proxy, mock.patch.dict(os.environ, minio.settings(proxy.url), True):
        yield proxy


@pytest.fixture
def bucket(store, proxy):
    name = next(BUCKETS)
    store.call("PUT", name)
    return name


@pytest.fixture
def s3(bucket):
    """The bucket's address."""
    return f"s3://{bucket}"
