"""`dazoo data fetch`: downloading a benchmark from its official address."""

import logging
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pooch
import requests
from dazoo_plugin_readers.given import dataset_name

from dazoo_core import DazooError
from dazoo_core.errors import listing, unknown_name
from dazoo_core.files import locked
from dazoo_core.interfaces import name_key
from dazoo_core.progress import note, progress_bar
from dazoo_plugin_datasets.benchmark import Benchmark, Download
from dazoo_plugin_datasets.benchmarks import BENCHMARKS

STAGING = ".dazoo-fetch"
_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz")
_TIMEOUT_SECONDS = 60


def fetch(name: str, out: str | Path | None = None, domains: Sequence[str] = (), mirror: str | None = None) -> Path:
    """Download what `out` lacks of a benchmark. Nothing appears there until all of it has arrived and loads.

    `mirror` is the address of a folder that holds the same files. Finished downloads survive a failure.
    """
    if (name := dataset_name(name)) not in BENCHMARKS:
        raise unknown_name("data set", name, BENCHMARKS)
    benchmark, folder = BENCHMARKS[name], Path(out or name).expanduser().absolute()
    wanted = _wanted(benchmark, domains)
    if not (wanted := wanted - {domain.name for domain in benchmark.find(folder)}):
        note(f"{folder} already holds it.")
        return folder
    downloads = [download for download in benchmark.downloads if wanted.intersection(download.domains or wanted)]
    staging = folder / STAGING
    unpacked = staging / "unpacked"
    staging.mkdir(parents=True, exist_ok=True)
    with locked(staging / ".lock"):
        shutil.rmtree(unpacked, ignore_errors=True)
        unpacked.mkdir()
        try:
            for download in downloads:
                _unpack(_from_any_address(download, mirror, staging, benchmark), unpacked)
            _check(benchmark, wanted, unpacked, [staging / download.file for download in downloads])
            _move(unpacked, folder)
        finally:
            shutil.rmtree(unpacked, ignore_errors=True)
    shutil.rmtree(staging, ignore_errors=True)
    return folder


def _wanted(benchmark: Benchmark, domains: Sequence[str]) -> set[str]:
    every = [part.name for part in benchmark.parts]
    direct = {name for download in benchmark.downloads for name in download.domains or every}
    names = {name_key(name): p.name for p in benchmark.parts for name in (*p.spellings, *p.abbreviations)}
    for name in domains:
        if name_key(name) not in names:
            raise unknown_name("domain", name, set(names.values()))
    asked = {names[name_key(name)] for name in domains} or set(names.values())
    if by_hand := sorted(asked - direct):
        advice = (
            f"There is no direct official address for {listing(by_hand)} of {benchmark.name}. "
            f"Get that from {benchmark.home} and unpack it as {benchmark.layout}."
        )
        if domains or not direct:
            raise DazooError(advice)
        note(advice)
    return asked & direct


class _Bar:
    """What pooch expects of a progress bar."""

    total = 0

    def __init__(self, label: str, shown: ExitStack) -> None:
        self._label, self._shown = label, shown
        self._advance: Callable[[int], None] | None = None
        self._done = 0

    def update(self, count: int) -> None:
        if self.total and not self._advance:
            self._advance = self._shown.enter_context(progress_bar(f"{self._label} (bytes)", self.total))
        count = min(count, self.total - self._done)
        self._done += count
        if self._advance:
            self._advance(count)

    def reset(self) -> None:
        pass

    def close(self) -> None:
        self._shown.close()


@contextmanager
def _without_pooch_log() -> Iterator[None]:
    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def _from_any_address(download: Download, mirror: str | None, staging: Path, benchmark: Benchmark) -> Path:
    if mirror:
        return _download(download, f"{mirror.rstrip('/')}/{download.file}", staging, benchmark)
    try:
        return _download(download, download.url, staging, benchmark)
    except DazooError as error:
        if not download.fallback:
            raise DazooError(f"{error} {download.advice}".rstrip()) from None
        note(f"{download.url} failed, so its other address is tried.")
    return _download(download, download.fallback, staging, benchmark)


def _download(download: Download, url: str, staging: Path, benchmark: Benchmark) -> Path:
    note(f"Downloading {url}")
    remedy = f"Run the command again, give a --mirror, or see {benchmark.home} ."
    try:
        with ExitStack() as shown, _without_pooch_log():
            bar = _Bar(download.file, shown)
            downloader = pooch.HTTPDownloader(progressbar=bar, chunk_size=2**20, timeout=_TIMEOUT_SECONDS)
            md5 = download.md5 and f"md5:{download.md5}"
            file = Path(pooch.retrieve(url, md5, download.file, staging, downloader=downloader))
    except requests.HTTPError as error:
        raise DazooError(f"The server refused: {error} . {remedy}") from None
    except requests.exceptions.ChunkedEncodingError:
        raise DazooError(f"The download of {url} stopped before its end. {remedy}") from None
    except requests.RequestException as error:
        raise DazooError(f"Cannot reach {url} ({type(error).__name__}). {remedy}") from None
    except ValueError:
        raise DazooError(f"{url} sent something else than the published file: its checksum differs. {remedy}") from None
    with file.open("rb") as content:
        start = content.read(512).lstrip().lower()
    if start.startswith((b"<!doctype", b"<html", b"<head", b"<?xml")):
        file.unlink()
        raise DazooError(f"{url} sent a web page, not the data. {remedy}")
    return file


def _unpack(file: Path, into: Path) -> None:
    if not file.name.endswith(_ARCHIVES):
        shutil.copy(file, into)
        return
    note(f"Unpacking {file.name}")
    try:
        if file.suffix == ".zip":
            with zipfile.ZipFile(file) as archive:
                archive.extractall(into)
        else:
            with tarfile.open(file) as members:
                members.extractall(into, filter="data")
    except (zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error) as error:
        file.unlink()
        cause = str(error).splitlines()[0]
        raise DazooError(f"{file.name} is cut off or damaged ({cause}). Run the command again.") from None


def _check(benchmark: Benchmark, wanted: set[str], unpacked: Path, files: Sequence[Path]) -> None:
    try:
        found = benchmark.find(unpacked)
        lacking = sorted(wanted - {domain.name for domain in found})
        lacking += [path for d in found if not d.reader for path in d.paths if not Path(path).exists()]
        if lacking:
            raise DazooError(f"The download lacks {listing(lacking, 3)}. See {benchmark.home} .")
    except DazooError:
        for file in files:  # or the next try would find the same ones
            file.unlink()
        raise


def _move(unpacked: Path, folder: Path) -> None:
    """Folders go last, as they are what makes a domain count as present."""
    entries = sorted(unpacked.iterdir(), key=Path.is_dir)
    taken = [entry for entry in entries if (folder / entry.name).exists() and not _same(entry, folder / entry.name)]
    if taken:
        raise DazooError(
            f"{folder} already has {listing(entry.name for entry in taken)}. Move that away, and try again."
        )
    for entry in entries:
        entry.replace(folder / entry.name)


def _same(new: Path, old: Path) -> bool:
    return new.is_file() and old.is_file() and new.read_bytes() == old.read_bytes()
