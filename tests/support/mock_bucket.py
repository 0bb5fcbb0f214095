"""The part of Google Cloud Storage's JSON API that gcsfs uses, for one bucket, on 127.0.0.1."""

import contextlib
import http.server
import itertools
import json
import re
import threading
import urllib.parse
from typing import NamedTuple

import fsspec.config
import gcsfs.retry

from morphnmt import storage
from morphnmt.storage import gcs_client

from support.files import read_directory

BUCKET_NAME = "bucket"
BUCKET_ROOT = storage.parse_path(f"gs://{BUCKET_NAME}")
_PAGE_SIZE = 7  # the service may end a page anywhere
_ROUTE_PATTERN = re.compile(r"(?:/upload|/download)?/storage/v1/b/([^/]+)(/o)?(?:/(.+))?")


@contextlib.contextmanager
def serve_mock_bucket(monkeypatch):
    """Points gs:// paths at a new mock, and disables the search for credentials and metadata."""
    with MockBucket() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.url)
        monkeypatch.setenv("NO_GCE_CHECK", "true")
        monkeypatch.setenv("GCSFS_NO_TELEMETRY", "1")
        monkeypatch.setenv("FSSPEC_GS_TOKEN", "anon")
        monkeypatch.setitem(fsspec.config.conf, "gs", {"token": "anon"})
        monkeypatch.setattr(gcs_client, "_health", gcs_client._ServiceHealth())
        yield server
        server.shutdown()


class SimulatedClock:
    """Advances by the delays between the client's retries, which then take no real time."""

    def __init__(self, monkeypatch):
        self.seconds = 0
        monkeypatch.setattr(gcsfs.retry, "asyncio", self)
        monkeypatch.setattr(gcs_client, "asyncio", self)
        monkeypatch.setattr(gcs_client, "time", self)

    def monotonic(self):
        return self.seconds

    async def sleep(self, seconds):
        self.seconds += seconds


class StoredObject(NamedTuple):
    content: bytes
    generation: int
    metadata: dict


class MockBucket(http.server.ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.objects = {}
        self.history = []
        """A snapshot of `objects` after each change."""
        self.get_failure_status = lambda method, name: None
        """Returns the HTTP status with which a request fails, or None."""
        self.lock = threading.RLock()
        self.uploads = []
        self._generations = itertools.count(1)

    def write(self, name, content, metadata=None):
        with self.lock:
            self.objects[name] = StoredObject(content, next(self._generations), metadata or {})
            self.history.append(dict(self.objects))

    def read_directory(self, directory):
        with self.lock:
            items = sorted(x for x in self.objects.items() if x[0].startswith(f"{directory}/"))
        return {name.removeprefix(f"{directory}/"): stored.content for name, stored in items}

    def upload_directory(self, directory, prefix):
        for name, content in read_directory(directory).items():
            self.write(f"{prefix}/{name}", content)
        return BUCKET_ROOT / prefix

    def handle_error(self, request, address):
        """Ignores the broken connections of killed clients."""


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        body = self.rfile.read(length := int(self.headers.get("Content-Length", 0)))
        if len(body) < length:  # a truncated upload creates no object
            return
        with self.server.lock:
            status, content, headers = self._handle_request(body)
        if isinstance(content, dict):
            content = json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_DELETE = do_GET

    def log_message(self, *_):
        pass

    def _handle_request(self, body):
        url = urllib.parse.urlsplit(self.path)
        query = dict(urllib.parse.parse_qsl(url.query))
        bucket, objects_segment, name = _ROUTE_PATTERN.fullmatch(url.path).groups("")
        name = urllib.parse.unquote(name)
        if bucket != BUCKET_NAME:
            return _create_error_response(404)
        if self.command == "POST" and not name:
            name = query.get("name") or _find_multipart_name(body)
        if status := self.server.get_failure_status(self.command, name):
            return _create_error_response(status)
        source, rewrite, target = name.partition(f"/rewriteTo/b/{BUCKET_NAME}/o/")
        if rewrite:
            self.server.write(target, self.server.objects[source].content)
            return 200, {"done": True}, {}
        if self.command == "POST":
            return self._handle_upload(query, body)
        if not name:
            return 200, self._list_objects(query) if objects_segment else {"name": BUCKET_NAME}, {}
        if name not in self.server.objects:
            return _create_error_response(404)
        if self.command == "DELETE":
            del self.server.objects[name]
            self.server.history.append(dict(self.server.objects))
            return 204, b"", {}
        if query.get("alt") != "media":
            return 200, self._describe_object(name), {}
        content = self.server.objects[name].content
        if not (span := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))):
            return 200, content, {}
        return 206, content[int(span[1]) : int(span[2]) + 1], {}

    def _list_objects(self, query):
        prefix, delimiter = query.get("prefix", ""), query.get("delimiter")
        entries = set()
        for name in (name for name in self.server.objects if name.startswith(prefix)):
            rest = name.removeprefix(prefix)
            is_prefix = delimiter and delimiter in rest
            entries.add((prefix + rest.split("/")[0] + "/", True) if is_prefix else (name, False))
        entries = sorted(entry for entry in entries if entry[0] > query.get("pageToken", ""))
        page = entries[: min(_PAGE_SIZE, int(query.get("maxResults", _PAGE_SIZE)))]
        return {
            "kind": "storage#objects",
            "items": [self._describe_object(name) for name, is_prefix in page if not is_prefix],
            "prefixes": [name for name, is_prefix in page if is_prefix],
            **({"nextPageToken": page[-1][0]} if page != entries else {}),
        }

    def _handle_upload(self, query, body):
        if query["uploadType"] == "multipart":
            boundary = re.search('boundary="(.+)"', self.headers["Content-Type"])[1].encode()
            parts = body.split(b"\n--" + boundary)[:2]
            resource, content = (part.partition(b"\n\n")[2] for part in parts)
            return self._insert_object(json.loads(resource), content, query)
        if "upload_id" not in query:
            location = f"{self.server.url}{self.path}&upload_id={len(self.server.uploads)}"
            self.server.uploads.append((json.loads(body), bytearray()))
            return 200, b"", {"Location": location}
        resource, content = self.server.uploads[int(query["upload_id"])]
        content += body
        if self.headers["Content-Range"].rpartition("/")[2] != str(len(content)):
            return 308, b"", {"Range": f"bytes=0-{len(content) - 1}"}
        return self._insert_object(resource, bytes(content), query)

    def _insert_object(self, resource, content, query):
        name = resource["name"]
        generation = self.server.objects[name].generation if name in self.server.objects else 0
        if int(query.get("ifGenerationMatch", generation)) != generation:
            return _create_error_response(412)
        self.server.write(name, content, resource.get("metadata"))
        return 200, self._describe_object(name), {}

    def _describe_object(self, name):
        content, generation, metadata = self.server.objects[name]
        fields = {"name": name, "size": str(len(content)), "generation": str(generation)}
        return {"kind": "storage#object", "bucket": BUCKET_NAME, **fields, "metadata": metadata}


def _find_multipart_name(body):
    return re.search(rb'"name": "(.*?)"', body)[1].decode()


def _create_error_response(status):
    return status, {"error": {"code": status, "message": http.HTTPStatus(status).phrase}}, {}
