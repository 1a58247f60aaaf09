"""Every bit, band and page of a file is read."""

import io
import sys

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from dazoo_plugin_imaging import readers
from dazoo_plugin_imaging.files import open_image
from PIL import Image

from dazoo_core import Domain
from dazoo_core.data import content_keys, images, read_image, unreadable_images

VALUES = np.random.default_rng(0).integers(1024, size=(20, 24, 6), dtype=np.uint16)
PLANES = VALUES.transpose(2, 0, 1)


def tiff(values, **options):
    tifffile.imwrite(file := io.BytesIO(), values, **options)
    return file.getvalue()


def page_by_page():
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        for plane in PLANES:
            writer.write(plane)
        writer.write(PLANES[0, ::4, ::4])  # a thumbnail
    return file.getvalue()


def pillow_stack():
    first, *rest = map(Image.fromarray, PLANES.astype(np.uint8))
    first.save(file := io.BytesIO(), "TIFF", save_all=True, append_images=rest)
    return file.getvalue()


GREY = {"photometric": "minisblack"}
FILES = {
    "bands in each pixel": (lambda: tiff(VALUES, planarconfig="contig", compression="lzw", **GREY), VALUES),
    "bands in planes": (lambda: tiff(PLANES, planarconfig="separate", byteorder=">", **GREY), VALUES),
    "an array as it is": (lambda: tiff(VALUES), VALUES),
    "pages": (lambda: tiff(PLANES), VALUES),
    "pages written in turn": (page_by_page, VALUES),
    "pages of bytes": (pillow_stack, VALUES.astype(np.uint8)),
    "four bands of bytes": (lambda: tiff(VALUES[..., :4].astype(np.uint8)), VALUES[..., :4].astype(np.uint8)),
    "deep colours": (lambda: tiff(VALUES[..., :3], photometric="rgb"), VALUES[..., :3]),
    "doubles": (lambda: tiff(PLANES[0] * -0.5), VALUES[..., :1] * -0.5),
    "turned": (lambda: tiff(np.rot90(PLANES[0]), extratags=[(274, "H", 1, 6)]), VALUES[..., :1]),
    "png": (lambda: imagecodecs.png_encode(VALUES[..., :3].copy()), VALUES[..., :3]),
    "jpeg 2000": (lambda: imagecodecs.jpeg2k_encode(VALUES[..., :3].copy(), level=0), VALUES[..., :3]),
    "ppm": (lambda: b"P6 24 20 65535\n" + VALUES[..., :3].astype(">u2").tobytes(), VALUES[..., :3]),
}


def domain_of(path, content):
    path.write_bytes(content)
    return Domain("one", [str(path)])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("name", FILES)
def test_a_file_gives_the_values_that_were_written(tmp_path, name):
    write, expected = FILES[name]
    assert np.array_equal(read_image(domain_of(tmp_path / "image", write()), 0, None)[0], expected)


def test_a_phones_heic_is_read(tmp_path):
    pillow_heif.from_pillow(Image.new("RGB", (64, 48), (240, 128, 16))).save(tmp_path / "IMG_1.HEIC")
    image = open_image(str(tmp_path / "IMG_1.HEIC"))
    assert image.size == (64, 48) and np.asarray(image).mean(axis=(0, 1)) == pytest.approx((240, 128, 16), abs=4)


def test_a_file_over_the_limit_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(readers, "MAX_VALUES", 100)
    domain = domain_of(tmp_path / "large.tif", tiff(PLANES))
    assert "over the limit of 100 values" in unreadable_images(domain, content_keys(domain))[0]


@pytest.mark.parametrize("name", ["deep colours", "pages of bytes", "png"])
def test_without_this_plugin_such_a_file_is_refused_and_not_misread(monkeypatch, name):
    monkeypatch.setattr(images, "_special_reader", lambda _: None)
    with pytest.raises(ValueError, match="the plugin `imaging`"):
        images.decode(FILES[name][0]())


def test_without_the_extra_deep_grey_files_are_read_and_others_name_the_library(tmp_path, monkeypatch):
    grey, colours = imagecodecs.png_encode(PLANES[0].copy()), FILES["png"][0]()
    packed = tiff(PLANES[0], compression="lzw")
    monkeypatch.setitem(sys.modules, "imagecodecs", None)
    for content in (grey, packed):
        assert readers.read_special_image(content) is None
        assert np.array_equal(images.decode(content), VALUES[..., :1])
    with pytest.raises(ValueError, match="pip install imagecodecs"):
        images.decode(colours)
