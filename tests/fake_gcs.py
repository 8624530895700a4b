"""A loopback fake of the subset of Cloud Storage's JSON API that gcsfs and TensorStore use."""

import base64
import email
import hashlib
import itertools
import json
import re
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

BUCKET = "news"
_PATH = re.compile(r"(?:/download|/upload)?/storage/v1/b/([^/]+)(/o)?/?(.*)")


class Storage(ThreadingHTTPServer):
    """One bucket. `downloads` lists the name of each object whose content was requested."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.objects = {}
        self.uploads = {}
        self.downloads = []
        self.generations = itertools.count(1)
        self.lock = threading.Lock()
        self.host = f"127.0.0.1:{self.server_port}"

    @property
    def environment(self):
        """The variables that direct every client to this server, credential lookups included."""
        return {
            "STORAGE_EMULATOR_HOST": f"http://{self.host}",
            "TENSORSTORE_GCS_HTTP_URL": f"http://{self.host}",
            "TENSORSTORE_GCS_BACKEND": "gcs",
            "GOOGLE_AUTH_TOKEN_FOR_TESTING": "none",
            "GOOGLE_APPLICATION_CREDENTIALS": "/no/credentials",
            "FSSPEC_GCS_TOKEN": "anon",
            "NO_GCE_CHECK": "true",
            **dict.fromkeys(("GCE_METADATA_ROOT", "GCE_METADATA_HOST"), self.host),
        }

    def put(self, name, content):
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        metadata = {
            "kind": "storage#object",
            "bucket": BUCKET,
            "name": name,
            "size": str(len(content)),
            "generation": str(next(self.generations)),
            "metageneration": "1",
            "md5Hash": base64.b64encode(hashlib.md5(content).digest()).decode(),
            "timeCreated": now,
            "updated": now,
        }
        self.objects[name] = content, metadata
        return metadata

    def read(self, name):
        return self.objects[name][0]

    def handle_error(self, request, address):
        """Ignore the connections that killed clients drop."""

    def handle_request(self, method, url, headers, body):
        """Return the response's status, content and optional headers."""
        url = urlsplit(url)
        query = dict(parse_qsl(url.query))
        match = _PATH.fullmatch(url.path)
        if url.path.startswith("/batch"):
            return self._handle_batch(body)
        if not match or match[1] != BUCKET:
            return _make_error(404)
        name = unquote(match[3])
        if not match[2]:
            return 200, {"kind": "storage#bucket", "name": BUCKET}
        if url.path.startswith("/upload"):
            return self._handle_upload(url.path, query, headers, body)
        if not name:
            return 200, self._list_objects(query.get("prefix", ""), query.get("delimiter"))
        if name not in self.objects:
            return _make_error(404)
        content, metadata = self.objects[name]
        if not self._meets_precondition(name, query):
            return _make_error(412)
        if query.get("ifGenerationNotMatch") == metadata["generation"]:
            return 304, b""
        if method == "DELETE":
            del self.objects[name]
            return 204, b""
        if query.get("alt") != "media":
            return 200, metadata
        self.downloads.append(name)
        response_headers = {
            "x-goog-generation": metadata["generation"],
            "x-goog-metageneration": "1",
        }
        if range_match := re.fullmatch(r"bytes=(\d*)-(\d*)", headers.get("Range", "")):
            size = len(content)
            low, high = range_match.groups()
            start, stop = (int(low), int(high or size) + 1) if low else (size - int(high), size)
            response_headers["Content-Range"] = f"bytes {start}-{min(stop, size) - 1}/{size}"
            return 206, content[start:stop], response_headers
        return 200, content, response_headers

    def _meets_precondition(self, name, query):
        current = self.objects[name][1]["generation"] if name in self.objects else "0"
        return query.get("ifGenerationMatch", current) == current

    def _list_objects(self, prefix, delimiter):
        items, directories = [], set()
        for name in sorted(name for name in self.objects if name.startswith(prefix)):
            if delimiter and "/" in name[len(prefix) :]:
                directories.add(name[: name.index("/", len(prefix)) + 1])
            else:
                items.append(self.objects[name][1])
        return {"kind": "storage#objects", "items": items, "prefixes": sorted(directories)}

    def _handle_upload(self, path, query, headers, body):
        name = query.get("name")
        if "upload_id" in query:
            name, query, parts = self.uploads[query["upload_id"]]
            parts.append(body)
            body = b"".join(parts)
            if headers["Content-Range"].endswith("/*"):
                return 308, b"", {"Range": f"bytes=0-{len(body) - 1}"}
        elif query["uploadType"] == "resumable":
            upload_id = str(next(self.generations))
            self.uploads[upload_id] = name or json.loads(body)["name"], query, []
            return 200, b"", {"Location": f"http://{self.host}{path}?upload_id={upload_id}"}
        elif query["uploadType"] == "multipart":
            head = f"Content-Type: {headers['Content-Type']}\n\n".encode()
            metadata, content = email.message_from_bytes(head + body).get_payload()
            name = json.loads(metadata.get_payload())["name"]
            body = content.get_payload(decode=True)
        return (
            (200, self.put(name, body))
            if self._meets_precondition(name, query)
            else _make_error(412)
        )

    def _handle_batch(self, body):
        parts = [
            f"--end\nContent-Type: application/http\nContent-ID: <response-b+{n}>\n\n"
            f"HTTP/1.1 {self.handle_request('DELETE', url, {}, b'')[0]} \n\n"
            for n, url in enumerate(re.findall(r"DELETE (\S+)", body.decode()), 1)
        ]
        headers = {"Content-Type": "multipart/mixed; boundary=end"}
        return 200, "".join([*parts, "--end--"]).encode(), headers


def _make_error(status):
    return status, {"error": {"code": status, "message": "rejected"}}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _serve_request(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.server.lock:
            status, content, *response_headers = self.server.handle_request(
                self.command, self.path, self.headers, body
            )
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        headers = {"Content-Length": len(content), "Content-Type": "application/json"}
        for name, value in (headers | dict(*response_headers)).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_DELETE = _serve_request

    def log_message(self, *arguments):
        pass


@contextmanager
def start_server():
    with Storage() as storage:
        threading.Thread(target=storage.serve_forever, daemon=True).start()
        yield storage
        storage.shutdown()
