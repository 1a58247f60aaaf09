"""The reader of the Market-1501 layout."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from dazoo_plugin_readers.folders import image_files

from dazoo_core import DazooError, Domain
from dazoo_plugin_datasets.benchmark import Part, Place

_JUNK = -1
_NAME = re.compile(r"(-?\d+)_c(\d+)")


class _Sighting(NamedTuple):
    path: str
    person: int
    camera: int


def market(place: Place, _: Sequence[Part]) -> list[Domain]:
    """A domain of training images for each camera, and `test`: the queries and the gallery."""
    train, queries, gallery = (place.folder(name) for name in ("bounding_box_train", "query", "bounding_box_test"))
    seen = _sightings(train) if train else []
    cameras = sorted({sighting.camera for sighting in seen})
    domains = [_domain(f"camera{camera}", [own for own in seen if own.camera == camera]) for camera in cameras]
    if queries and gallery:
        asked, searched = _sightings(queries), _sightings(gallery)
        both = _domain("test", asked + searched)
        columns = {
            "person": [sighting.person for sighting in asked + searched],
            "camera": [sighting.camera for sighting in asked + searched],
            "query": [1] * len(asked) + [0] * len(searched),
        }
        domains.append(Domain("test", both.paths, both.labels, ["test"] * len(both), columns=columns))
    return domains


def _domain(name: str, sightings: Sequence[_Sighting]) -> Domain:
    return Domain(name, [own.path for own in sightings], [f"{own.person:04}" for own in sightings])


def _sightings(folder: Path) -> list[_Sighting]:
    found = []
    for path in image_files(folder, deep=False):
        if not (name := _NAME.match(Path(path).name)):
            raise DazooError(f"{path} is not named PERSON_cCAMERA..., as 0001_c1s1_001051_00.jpg is. Rename it.")
        found.append(_Sighting(path, int(name[1]), int(name[2])))
    return [sighting for sighting in found if sighting.person != _JUNK]
