"""Images as they really come."""

import struct
import zlib

import numpy as np
import pytest
from dazoo_plugin_imaging.files import open_image
from PIL import Image

from dazoo_core import DazooError, predict, read_domain, train
from dazoo_core.data import content_keys
from dazoo_core.data.index import verified_keys

ORANGE, GREY, WHITE = (240, 128, 16), (128, 128, 128), (255, 255, 255)


def flat(mode, colour):
    return Image.new(mode, (8, 6), colour)


FILES = {
    "upper.JPG": (flat("RGB", ORANGE), ORANGE),
    "写真 é.webp": (flat("RGB", ORANGE), ORANGE),
    "plain.bmp": (flat("RGB", ORANGE), ORANGE),
    "plain.gif": (flat("RGB", ORANGE), ORANGE),
    "grey.png": (flat("L", 128), GREY),
    "palette.png": (flat("RGB", ORANGE).quantize(), ORANGE),
    "print.jpeg": (flat("RGB", ORANGE).convert("CMYK"), ORANGE),
    "print.tif": (flat("RGB", ORANGE).convert("CMYK"), ORANGE),
    "deep.png": (flat("I;16", 128 * 257), GREY),
    "deep.tiff": (flat("I;16", 128 * 257), GREY),
    "float.tiff": (flat("F", 0.5), GREY),
    "clear.png": (flat("RGBA", (0, 0, 0, 0)), WHITE),
    "half.png": (flat("LA", (0, 127)), GREY),
}


@pytest.mark.parametrize("name", FILES)
def test_every_kind_of_file_is_found_and_decodes_to_its_colour(tmp_path, name):
    image, colour = FILES[name]
    image.save(tmp_path / name)
    (path,) = read_domain(tmp_path).paths
    assert np.asarray(open_image(path)).mean(axis=(0, 1)) == pytest.approx(colour, abs=4)


def test_exif_rotation_is_applied(tmp_path):
    upright = Image.fromarray(np.arange(72, dtype=np.uint8).reshape(6, 4, 3))
    exif = Image.Exif()
    exif[0x0112] = 6
    upright.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.png", exif=exif)
    assert np.array_equal(open_image(str(tmp_path / "turned.png")), upright)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_bombs_and_unknown_formats_are_named_and_not_dropped(tmp_path):
    flat("1", 0).save(tmp_path / "bomb.png")
    content = bytearray((tmp_path / "bomb.png").read_bytes())
    content[16:24] = struct.pack(">II", 10_000, 10_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "bomb.png").write_bytes(content)
    (tmp_path / "phone.HEIC").write_bytes(b"\0" * 40)
    (tmp_path / "link.jpg").symlink_to(tmp_path / "gone.jpg")
    with pytest.raises(
        DazooError, match=r"3 of .*bomb.png .*89,000,000 pixels.*link.jpg \(No such.*phone.HEIC \(not an"
    ):
        verified_keys(read_domain(tmp_path))


def test_a_jpeg_without_its_end_is_read_with_a_note_unless_most_is_missing(quick, tmp_path_factory, capsys):
    train(**quick | {"steps": 1})
    tmp_path = tmp_path_factory.mktemp("cut")
    Image.effect_noise((64, 64), 40).convert("RGB").save(path := tmp_path / "cut.jpg")
    whole, content = np.asarray(open_image(str(path))), path.read_bytes()
    path.write_bytes(content[:-40])
    predict(quick["out"], tmp_path)
    assert "1 of the JPEGs" in capsys.readouterr().err
    assert np.array_equal(np.asarray(open_image(str(path)))[:40], whole[:40])
    path.write_bytes(content[: len(content) // 2])
    with pytest.raises(DazooError, match=r"cut\.jpg \(truncated: over half"):
        verified_keys(read_domain(tmp_path))


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_a_photo_of_108_megapixels_is_decoded_small(tmp_path):
    Image.new("L", (12_000, 9_000), 128).save(tmp_path / "phone.jpg")
    assert open_image(str(tmp_path / "phone.jpg"), 224).size == (1500, 1125)


def test_a_link_has_the_content_of_its_file(tmp_path):
    flat("RGB", ORANGE).save(tmp_path / "a.png")
    (tmp_path / "b.png").symlink_to(tmp_path / "a.png")
    first, second = content_keys(read_domain(tmp_path))
    assert first == second
