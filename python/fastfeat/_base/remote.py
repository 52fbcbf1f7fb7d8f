"""Files on object stores and web servers, read with retries and never copied to disk.

fsspec opens every kind of URL. Only the bytes of http(s) come through urllib: fsspec's client
discards what had arrived when a connection drops, reports any failure as a missing file, and cannot
resume a stream.
"""

import base64
import contextlib
import functools
import hashlib
import http.client
import io
import os
import queue
import re
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from fastfeat._base.errors import FastfeatError, FileError, InputError, missing_extra
from fastfeat._base.urls import RemoteError, Stamp, Url, is_web

T = TypeVar("T")

PAUSES = (0.05, 0.2, 0.5, 1, 2, 4)  # Seconds before each further try.
_TIMEOUT = 60
_BLOCK = 1 << 22
_BLOCKS_AHEAD = 4
_LARGEST_WHOLE_FILE = 1 << 31
_MOST_SKIPPED = 1 << 24  # To reach a range, on a server that always starts at the beginning.
_VERSIONS = ("VersionId", "generation", "ETag", "etag", "blob_id", "sha", "LastModified")
_TIMES = ("Last-Modified", "last_modified", "updated", "mtime", "created")


class Details(NamedTuple):
    size: int | None
    version: str | None

    @classmethod
    def of(cls, size: int | None, facts: Any) -> "Details":
        found = (facts.get(name) for name in (*_VERSIONS, *_TIMES))
        return cls(size, next((str(each) for each in found if each), None))

    @property
    def stamp(self) -> Stamp | None:
        if self.version is None:
            return None
        digest = hashlib.blake2b(self.version.encode(), digest_size=7).digest()
        return self.size or 0, int.from_bytes(digest, "big")


def _cause(url: Url, error: Exception) -> str:
    """Libraries quote the URL, or a part of it, with its credentials."""
    cause = str(error) or type(error).__name__
    for secret in re.split(r"[/:@?&=]", url.full):
        if len(secret) > 3 and secret not in url:
            cause = cause.replace(secret, "***").replace(urllib.parse.unquote(secret), "***")
    return cause.rstrip(".")


def _is_missing(error: Exception) -> bool:
    return isinstance(error, FileNotFoundError) or getattr(error, "code", None) in (404, 410)


def _may_pass(error: Exception) -> bool:
    if isinstance(error, urllib.error.HTTPError):
        return error.code in (408, 429) or (error.code >= 500 and error.code != 501)
    lasting = (PermissionError, IsADirectoryError, ValueError, TypeError, NotImplementedError)
    return not isinstance(error, lasting) and "Credential" not in type(error).__name__


def _retrying(url: Url, attempt: Callable[[], T]) -> T:
    """A missing file raises FileNotFoundError."""
    pauses = iter(PAUSES)
    while True:
        try:
            return attempt()
        except (FastfeatError, MemoryError):
            raise
        except Exception as error:  # Each store's library has errors of its own.
            if isinstance(error, urllib.error.HTTPError):
                error.close()
            if _is_missing(error):
                raise FileNotFoundError(2, "No such file on the server", str(url)) from None
            if not _may_pass(error) or (pause := next(pauses, None)) is None:
                raise RemoteError(f"{url} could not be read: {_cause(url, error)}.") from None
        time.sleep(pause)


def _store_of(url: Url) -> tuple[Any, str]:
    """Its file system, and its path there."""
    try:
        import fsspec
    except ImportError:
        raise missing_extra(f"Reading {url}", "fsspec", "remote") from None
    try:
        store, path = fsspec.core.url_to_fs(url.full)
    except (ImportError, ValueError) as error:
        raise InputError(f"{url} cannot be opened: {_cause(url, error)}.") from None
    store.invalidate_cache(path)  # Or it would tell of a file as it once was.
    return store, path


@functools.cache
def _opener(is_direct: bool) -> urllib.request.OpenerDirector:
    return urllib.request.build_opener(urllib.request.ProxyHandler({} if is_direct else None))


def _request(url: Url, method: str = "GET", headers: Mapping[str, str] | None = None) -> Any:
    parts = urllib.parse.urlsplit(url.full)
    login, _, host = parts.netloc.rpartition("@")
    path = urllib.parse.quote(parts.path, safe="/%:@!$&'()*+,;=~", errors="surrogateescape")
    address = parts._replace(netloc=host, path=path).geturl()
    request = urllib.request.Request(address, headers=dict(headers or {}), method=method)
    if login:
        token = base64.b64encode(urllib.parse.unquote_to_bytes(login)).decode()
        request.add_unredirected_header("Authorization", f"Basic {token}")
    is_here = parts.hostname in ("localhost", "127.0.0.1", "::1")  # No proxy can reach that.
    return _opener(is_here).open(request, timeout=_TIMEOUT)


def _details_in(response: Any) -> Details:
    headers = response.headers
    size = headers.get("Content-Range", "").rpartition("/")[2] or headers.get("Content-Length", "")
    return Details.of(int(size) if size.isdecimal() else None, headers)


def _describe(url: Url) -> Details | None:
    if not is_web(url):
        store, path = _store_of(url)
        facts = store.info(path)
        return Details.of(facts.get("size"), facts) if facts["type"] == "file" else None
    try:
        response = _request(url, "HEAD")
    except urllib.error.HTTPError as error:
        if error.code not in (400, 403, 405, 501):  # A signed URL is good for GET alone.
            raise
        error.close()
        response = _request(url, headers={"Range": "bytes=0-0"})
    with response:
        return _details_in(response)


def describe(url: Url) -> Details | None:
    """None unless it is a file."""
    try:
        return _retrying(url, lambda: _describe(url))
    except FileNotFoundError:
        return None


def is_folder(url: Url) -> bool:
    """On a web server, only a slash at the end says so."""
    if is_web(url):
        return url.endswith("/")
    store, path = _store_of(url)
    try:
        return bool(_retrying(url, lambda: store.info(path))["type"] == "directory")
    except FileNotFoundError:
        return False


def files_under(folder: Url, depth: int | None = None) -> list[str]:
    """Their paths from the folder."""
    if is_web(folder) and not folder.endswith("/"):
        return []
    store, top = _store_of(folder)
    try:
        paths = _retrying(folder, lambda: store.find(top, maxdepth=depth))
    except FileNotFoundError:
        return []
    top = top.rstrip("/") + "/"
    names = [path.removeprefix(top) for path in paths if path.startswith(top)]
    return list(map(urllib.parse.unquote, names)) if is_web(folder) else names


def matches(pattern: Url) -> list[str]:
    store, path = _store_of(pattern)
    fixed = re.split(r"[*?\[]", pattern.full)[0].rpartition("/")[0]
    # What follows the fixed part is the same in the URL and in the store's own path.
    own_start = len(path) - len(pattern.full) + len(fixed)
    found = _retrying(pattern, lambda: store.glob(path))
    return [Url(fixed + each[own_start:]) for each in found]


class _File(io.RawIOBase):
    """A read that fails is tried again from the same byte, as long as the file is the same."""

    def __init__(self, url: Url, position: int = 0, *, in_order: bool) -> None:
        self.name, self._position, self._in_order = url, position, in_order
        self._details: Details | None = None
        self._source: Any = None  # An open response or file, which stands at the position.

    @property
    def size(self) -> int:
        """0 while it is not known."""
        return (self._details and self._details.size) or 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_END:
            self._details = self._details or describe(self.name)
            if not self._details or self._details.size is None:
                raise FileError(f"{self.name} is missing, or its server does not tell its size.")
            offset += self._details.size
        elif whence == os.SEEK_CUR:
            offset += self._position
        if offset != self._position:
            self._disconnect()
        self._position = offset
        return offset

    def _disconnect(self) -> None:
        source, self._source = self._source, None
        if source is not None:
            with contextlib.suppress(Exception):
                source.close()

    def _is_still(self, details: Details) -> None:
        if self._details not in (None, details):
            raise RemoteError(f"{self.name} changed while it was being read.")
        self._details = details

    def _connect(self, count: int) -> None:
        if not is_web(self.name):
            store, path = _store_of(self.name)
            facts = store.info(path)
            self._is_still(Details.of(facts.get("size"), facts))
            self._source = store.open(path, "rb", cache_type="none")
            self._source.seek(self._position)
            return
        last = "" if self._in_order else self._position + count - 1
        is_whole = self._in_order and not self._position
        headers = {} if is_whole else {"Range": f"bytes={self._position}-{last}"}
        self._source = _request(self.name, headers=headers)
        self._is_still(_details_in(self._source))
        skipped = 0 if self._source.status == 206 else self._position
        if skipped > _MOST_SKIPPED and not self._in_order:
            raise RemoteError(f"The server of {self.name} takes no range requests. Download it.")
        while skipped:
            if not (block := self._source.read(min(skipped, _BLOCK))):
                raise http.client.IncompleteRead(b"")
            skipped -= len(block)

    def _attempt(self, count: int) -> bytes:
        try:
            if self._source is None:
                self._connect(count)
            # A response gives what has arrived, so that a dropped connection loses none of it.
            is_response = is_web(self.name)
            data: bytes = self._source.read1(count) if is_response else self._source.read(count)
            if not data and self._position < self.size:
                raise ConnectionError(f"it ended after {self._position} of {self.size} bytes")
        except BaseException:
            self._disconnect()
            raise
        if is_response and self._source.status == 206 and self._source.length == 0:
            self._disconnect()  # That range is used up.
        return data

    def read(self, size: int = -1) -> bytes:
        if size < 0:
            return self.readall()
        if self._details and self._details.size is not None:
            size = min(size, self._details.size - self._position)
        data = _retrying(self.name, lambda: self._attempt(size)) if size > 0 else b""
        self._position += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._disconnect()
        super().close()


class _ReadAhead(io.RawIOBase):
    """A thread fetches the next blocks while the reader works on these."""

    def __init__(self, file: _File) -> None:
        self.name, self._held, self._has_ended = file.name, memoryview(b""), False
        self._blocks: queue.SimpleQueue[bytes | BaseException] = queue.SimpleQueue()
        self._waiting_bytes, self._room = 0, threading.Condition()
        threading.Thread(target=self._fetch, args=(file,), name="fastfeat", daemon=True).start()

    def _fetch(self, file: _File) -> None:
        size = 1 << 16  # It grows, so that a look at the start costs little.
        try:
            with file:
                while not self.closed and (block := file.read(size)):
                    self._blocks.put(block)
                    size = min(4 * size, _BLOCK)
                    with self._room:
                        self._waiting_bytes += len(block)
                        self._room.wait_for(self._may_go_on)
            self._blocks.put(b"")
        except BaseException as error:
            self._blocks.put(error)

    def _may_go_on(self) -> bool:
        return self.closed or self._waiting_bytes < _BLOCKS_AHEAD * _BLOCK

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (self._held or self._has_ended):
            if isinstance(block := self._blocks.get(), BaseException):
                self._blocks.put(block)  # For any later read.
                raise block
            self._held, self._has_ended = memoryview(block), not block
            with self._room:
                self._waiting_bytes -= len(block)
                self._room.notify()
        count = min(len(buffer), len(self._held))
        buffer[:count], self._held = self._held[:count], self._held[count:]
        return count

    def close(self) -> None:
        super().close()
        with self._room:
            self._room.notify()


def open_stream(url: Url, start: int) -> io.BufferedReader:
    return io.BufferedReader(_ReadAhead(_File(url, start, in_order=True)), 1 << 16)


def open_ranges(url: Url) -> io.BufferedReader:
    return io.BufferedReader(_File(url, in_order=False), 1 << 14)


def read_bytes(url: Url) -> bytes:
    whole = io.BytesIO()
    with _File(url, in_order=True) as file:
        while block := file.read(_BLOCK):
            whole.write(block)
            if max(whole.tell(), file.size) > _LARGEST_WHOLE_FILE:
                raise InputError(f"{url} is over the limit of 2 GiB for one file. Download it.")
    return whole.getvalue()
