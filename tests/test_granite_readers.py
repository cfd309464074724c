"""Images, videos and masks as people save them read the same as clean ones, or fail by name."""

import av
import numpy as np
import pytest
import tifffile
from PIL import Image

from karstwave.errors import InputError
from karstwave.readers.footage import Video, find_footage
from karstwave.readers.images import UNLABELLED, read_image
from karstwave.readers.labels import PAPER_CLASSES, read_labels
from karstwave.readers.pairing import pair_masks

from granite_files import cracked, save, save_cracked, save_video

GREY, BINARY = cracked(0)
FOUR = (np.indices((48, 56)) // [[[24]], [[28]]] * [[[2]], [[1]]]).sum(axis=0).astype(np.uint8)
COLOURS = np.array([[255, 0, 0], [0, 0, 0], [0, 0, 255], [255, 255, 0]], np.uint8)
BY_COLOUR = "crack=red", "biotite=#000000", "quartz=#0000FF", "feldspar=yellow"


def turned(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def paletted(mask, colours):
    picture = Image.fromarray(mask)
    picture.putpalette(colours.tobytes())
    return picture


@pytest.mark.parametrize(
    ("name", "pixels", "options"),
    [
        ("a.PNG", GREY, {}),
        ("deep.png", GREY.astype(np.uint16) * 257, {}),
        ("deep.tif", GREY.astype(np.uint16) * 257, {"compression": "tiff_lzw"}),
        ("big-endian.tiff", (GREY.astype(np.uint16) * 257).astype(">u2"), {}),
        ("float.tif", GREY.astype(np.float32) / 255, {}),
        ("colour.bmp", np.dstack([GREY] * 3), {}),
        ("alpha.png", Image.fromarray(GREY).convert("LA"), {}),
        ("palette.png", Image.fromarray(GREY).quantize(256), {}),
        ("turned.png", np.rot90(GREY), {"exif": turned(6)}),
        ("turned.tif", np.rot90(GREY, -1), {"exif": turned(8)}),
    ],
)
def test_images_read_alike(tmp_path, name, pixels, options):
    image = read_image(save(tmp_path / name, pixels, **options))
    np.testing.assert_allclose(image, GREY[..., None] / 255, atol=1e-6)


def test_sixteen_bit_colour_keeps_its_low_bits(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 4096, (6, 9, 3), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="rgb")
    encoder = av.VideoCodecContext.create("png", "w")
    encoder.width, encoder.height, encoder.pix_fmt = 9, 6, "rgb48be"
    packets = encoder.encode(av.VideoFrame.from_ndarray(pixels, "rgb48le")) + encoder.encode()
    (tmp_path / "a.png").write_bytes(bytes(packets[0]))
    for name in "a.tif", "a.png":
        np.testing.assert_allclose(read_image(tmp_path / name), pixels / 65535, atol=1e-7)


def test_bad_images_are_named(tmp_path):
    whole = save(tmp_path / "whole.png", GREY).read_bytes()
    (tmp_path / "cut.png").write_bytes(whole[:300])
    (tmp_path / "text.jpg").write_text("not a picture")
    tifffile.imwrite(tmp_path / "stack.tif", np.stack([GREY] * 5))
    save(tmp_path / "huge.png", Image.new("1", (9000, 9000)))
    faults = {
        "cut.png": "truncated",
        "text.jpg": "not a",
        "stack.tif": "5 pages",
        "huge.png": "limit",
    }
    for name, fault in faults.items():
        with pytest.raises(InputError, match=f"{name}.*{fault}"):
            read_image(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [
        ("a.MP4", "libx264", "yuv420p"),
        ("a.avi", "libx264", "yuv420p"),
        ("b.avi", "mjpeg", "yuvj420p"),
        ("a.mts", "libx264", "yuv420p"),
        ("a.mkv", "ffv1", "yuv420p10le"),
    ],
)
def test_a_video_is_sampled_every_second(tmp_path, name, codec, pixels):
    frames = [np.full((32, 48), 3 * n, np.uint8) for n in range(80)]
    video = Video(save_video(tmp_path / name, frames, 25, codec, pixels))
    sampled = [(f.name, f.position, round(255 * f.read().mean() / 3)) for f in video]
    assert sampled == [(f"frame_0000{n}", n, 25 * n) for n in range(4)]
    assert video.count == 4


def test_a_phone_held_upright_is_turned(tmp_path):
    path = save_video(tmp_path / "a.mov", [np.rot90(GREY).copy()] * 2, rotation=-90)
    image = next(iter(Video(path))).read()
    assert np.corrcoef(image[..., 0].ravel(), GREY.ravel())[0, 1] > 0.9


def test_a_playlist_cannot_open_other_files(tmp_path):
    save_video(tmp_path / "real.mp4", [GREY] * 3)
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile real.mp4\n")
    with pytest.raises(InputError, match="not a video"):
        Video(tmp_path / "list.mp4")


def test_masks_are_found_inside_beside_or_among_the_images(tmp_path):
    save_cracked(tmp_path, 11)
    for stray in "Thumbs.db", ".DS_Store", "._core_1.png", "notes.txt":
        (tmp_path / "images" / stray).write_text("stray")
    for source in tmp_path, tmp_path / "images":
        found = find_footage(source)
        assert found.footage.names == [f"core_{n}" for n in range(1, 12)]
        assert len(found.masks) == 11
    for mask in found.masks:
        mask.rename(tmp_path / "images" / mask.name)
    mixed = find_footage(tmp_path / "images", interval=0.5)
    assert (mixed.footage.count, len(mixed.masks)) == (11, 11)
    assert [frame.position for frame in mixed.footage][:3] == [0, 0.5, 1]


@pytest.mark.parametrize(
    ("frames", "masks"),
    [
        ("Img_1 Img_10 Img_100", "Label_001 Label_010 Label_100"),
        ("2a_xpl 2b_xpl image039_xpl", "2a_mascara.ome 2b_mascara.ome image039_mask.ome"),
        ("core2_1 core2_2 core2_3", "core2_1_v3 core2_2_v3 core2_3_v3"),
        ("s1_1 s1_2 s2_1", "S1_1_gt S1_2_gt S2_1_gt"),
        ("top top_left base", "top_mask top_left_mask base_mask"),
        ("0931_7 0945_8", "7 8"),
        ("试样1 试样2", "标签1 标签2"),
    ],
)
def test_masks_pair_by_number_or_stem(tmp_path, frames, masks):
    paths = [tmp_path / f"{name}.png" for name in masks.split()]
    expected = {frame: {"": path} for frame, path in zip(frames.split(), paths, strict=True)}
    assert pair_masks(frames.split(), paths[::-1], tmp_path) == expected


@pytest.mark.parametrize(
    ("masks", "fault"),
    [("core2_1 core2_99", "no image .* core2_99"), ("1 2 3 3_copy", "both pair with core2_3")],
)
def test_a_mismatch_is_named(tmp_path, masks, fault):
    paths = [tmp_path / f"{name}.png" for name in masks.split()]
    with pytest.raises(InputError, match=fault):
        pair_masks(["core2_1", "core2_2", "core2_3"], paths, tmp_path)


def labels_of(folder, files, classes=(), unlabelled=None):
    paths = [save(folder / name, pixels) for name, pixels in files.items()]
    return read_labels(pair_masks(["f1", "f2"], paths, folder), classes, unlabelled)


@pytest.mark.parametrize(
    ("name", "pixels", "classes"),
    [
        ("1.png", FOUR, ()),
        ("1.png", FOUR + 1, ()),
        ("1.png", FOUR * 85, PAPER_CLASSES),
        ("1.tif", FOUR.astype(np.uint16) * 1000, ()),
        ("1.png", np.dstack([FOUR] * 3), ()),
        ("1.png", paletted(FOUR, COLOURS), ()),
        ("1.png", paletted(3 - FOUR, COLOURS[::-1]), BY_COLOUR),
        ("1.png", COLOURS[FOUR], BY_COLOUR),
        ("1.png", 3 - FOUR, ("crack=3", "biotite=2", "quartz=1", "feldspar=0")),
    ],
)
def test_four_classes_read_alike(tmp_path, name, pixels, classes):
    labels = labels_of(tmp_path, {name: pixels}, classes)
    assert labels.classes == PAPER_CLASSES
    np.testing.assert_array_equal(labels.mask("f1"), FOUR)
    np.testing.assert_array_equal(read_labels(labels.pairs, labels.legend).mask("f1"), FOUR)


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("1.png", BINARY),
        ("1.png", BINARY * 255),
        ("1.png", BINARY.astype(bool)),
        ("1.jpg", BINARY * 255),
        ("1.png", BINARY[..., None] * np.uint8([128, 0, 0])),
        ("1.png", paletted(BINARY, np.uint8([[0, 0, 0], [128, 0, 0]]))),
        ("1.png", paletted(1 - BINARY, np.uint8([[128, 0, 0], [0, 0, 0]]))),
        ("1.png", BINARY[..., None] * np.uint8([0, 255, 0, 255])),
        ("crack/1.png", BINARY * 255),
    ],
)
def test_binary_masks_read_alike(tmp_path, name, pixels):
    labels = labels_of(tmp_path, {name: pixels})
    assert labels.classes == ("background", "crack")
    np.testing.assert_array_equal(labels.mask("f1"), BINARY)
    assert read_labels(labels.pairs, ["crack"]).classes == labels.classes


@pytest.mark.parametrize("pattern", ["{name}/{n}.png", "mask_{n}_{name}.png", "{name}{n}.jpg"])
def test_one_mask_a_class(tmp_path, pattern):
    partial = np.where(np.arange(56) < 8, UNLABELLED, FOUR)
    files = {
        pattern.format(name=name, n=n): np.uint8(255) * (partial == label)
        for label, name in enumerate(PAPER_CLASSES)
        for n in (1, 2)
    }
    labels = labels_of(tmp_path, files)
    assert labels.classes == PAPER_CLASSES
    np.testing.assert_array_equal(labels.mask("f2"), partial)


def test_partly_labelled_masks(tmp_path):
    known = np.arange(56) >= 8
    expected = np.where(known, FOUR, UNLABELLED).astype(np.uint8)
    alpha = np.dstack([COLOURS[FOUR], np.broadcast_to(np.uint8(255) * known, FOUR.shape)])
    for pixels, classes, unlabelled in [
        (expected, (), None),
        (expected + np.uint8(1), PAPER_CLASSES, None),
        (np.where(known, FOUR, np.uint8(9)), (), "9"),
        (alpha, BY_COLOUR, None),
    ]:
        labels = labels_of(tmp_path, {"1.png": pixels}, classes, unlabelled)
        np.testing.assert_array_equal(labels.mask("f1"), expected)


def test_a_colour_mask_survives_jpeg(tmp_path):
    mask = labels_of(tmp_path, {"1.jpg": COLOURS[FOUR]}, BY_COLOUR).mask("f1")
    assert np.mean(mask == FOUR) > 0.85
    assert np.all((mask == FOUR) | (mask == UNLABELLED))


@pytest.mark.parametrize(
    ("files", "classes", "fault"),
    [
        ({"1.jpg": FOUR}, (), "1.jpg is not a clean mask"),
        ({"1.jpg": FOUR * 85}, (), "1.jpg is not a clean mask"),
        ({"1.png": GREY}, (), "1.png is not a clean mask"),
        ({"1.png": COLOURS[FOUR]}, PAPER_CLASSES, "#ff0000.*say which is which"),
        ({"1.png": FOUR}, ("a", "b"), "0, 1, 2, 3, and the classes are a, b"),
        ({"1.png": FOUR}, ("a=0", "b=1", "c=2"), "1.png has 3"),
        ({"1.png": BINARY, "2.png": BINARY * 255}, (), "1.png has 1 where 2.png has 255"),
        ({"1.png": 0 * FOUR}, (), "the masks have 1"),
        ({"mica/1.png": BINARY}, ("a", "b"), "masks for mica"),
    ],
)
def test_masks_that_would_take_a_guess_are_refused(tmp_path, files, classes, fault):
    with pytest.raises(InputError, match=fault):
        labels_of(tmp_path, files, classes)
