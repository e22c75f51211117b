import gc
import io
import random
import struct
import subprocess
import sys
import tracemalloc
import weakref
import zlib
from concurrent.futures import ThreadPoolExecutor
from pydoc_data.topics import topics

import numpy as np
import pytest
import simplejpeg
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont

from deskspec.imaging import Pixels
from deskspec.imaging.difference import changed_box
from deskspec.imaging.jpeg import JpegEncoder
from deskspec.imaging.pixels import Box
from deskspec.imaging.png import PngEncoder

LAYOUTS = ["RGB", "RGBA", "BGRA", "BGRX"]
layouts = st.sampled_from(LAYOUTS)


def noise(width, height, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def laid_out(rgb, layout, fourth=255):
    planes = [rgb[..., "RGB".index(c)] if c in "RGB" else np.full_like(rgb[..., 0], fourth) for c in layout]
    return Pixels(np.stack(planes, axis=-1), layout)


@st.composite
def pictures(draw):
    """Noise above and one colour below, so that both filters are used."""
    width, height = draw(st.integers(1, 70)), draw(st.sampled_from([1, 31, 32, 33, 64, 65]) | st.integers(1, 140))
    rgb = noise(width, height, draw(st.integers(0, 999)))
    rgb[draw(st.integers(0, height)) :] = draw(st.integers(0, 255))
    return rgb


@st.composite
def boxes(draw, rgb):
    height, width, _ = rgb.shape
    x0, y0 = draw(st.integers(0, width - 1)), draw(st.integers(0, height - 1))
    return Box(x0, y0, draw(st.integers(x0 + 1, width)), draw(st.integers(y0 + 1, height)))


def touched(rgb, box, channel):
    rgb = rgb.copy()
    rgb[box.y0 : box.y1, box.x0 : box.x1, channel] ^= 1
    return rgb


def assert_shows(png, rgb):
    data = png.to_bytes()
    with Image.open(io.BytesIO(data)) as image:
        assert image.size == (png.width, png.height)
        np.testing.assert_array_equal(np.asarray(image), rgb)
    np.testing.assert_array_equal(png.pixels().rgb(), rgb)
    # Pillow forgives wrong checksums; other decoders don't.
    stream, offset = b"", 8
    while offset < len(data):
        end = offset + 8 + struct.unpack_from(">I", data, offset)[0]
        assert data[end : end + 4] == struct.pack(">I", zlib.crc32(data[offset + 4 : end]))
        if data[offset + 4 : offset + 8] == b"IDAT":
            stream += data[offset + 8 : end]
        offset = end + 4
    assert len(zlib.decompress(stream)) == rgb.size + png.height


@given(pictures(), layouts, st.integers(0, 255))
def test_a_png_is_exact(rgb, layout, fourth):
    assert_shows(PngEncoder().encode(laid_out(rgb, layout, fourth)), rgb)


@given(pictures(), layouts, st.data())
def test_every_png_of_a_changing_screen_is_exact_and_stays_so(rgb, layout, data):
    encoder, kept = PngEncoder(), []
    steps = st.sampled_from(["touch", "touch", "touch", "nothing", "resize", "relayout"])
    for step in ["nothing", *data.draw(st.lists(steps, min_size=1, max_size=8))]:
        if step == "touch":
            rgb = touched(rgb, data.draw(boxes(rgb)), data.draw(st.integers(0, 2)))
        elif step == "resize":
            rgb = data.draw(pictures())
        elif step == "relayout":
            layout = data.draw(layouts)
        kept.append((encoder.encode(laid_out(rgb, layout)), rgb))
    for png, shown in kept:
        assert_shows(png, shown)


def test_the_same_bytes_in_another_layout_are_another_picture():
    rgb, encoder = noise(8, 8), PngEncoder()
    array = laid_out(rgb, "RGBA").array
    encoder.encode(Pixels(array, "RGBA"))
    assert_shows(encoder.encode(Pixels(array, "BGRA")), rgb[..., ::-1])


def test_threads_share_an_encoder():
    encoder = PngEncoder()
    screens = [touched(noise(1280, 200), Box(0, y, 9, y + 1), 0) for y in range(0, 200, 10)]
    with ThreadPoolExecutor(4) as pool:
        pngs = list(pool.map(lambda rgb: encoder.encode(laid_out(rgb, "BGRX")), screens))
    for png, rgb in zip(pngs, screens, strict=True):
        assert_shows(png, rgb)


@pytest.mark.parametrize("threads", [1, 2])
def test_an_encoder_shares_work_with_the_pool_that_it_runs_in(threads):
    screens = [noise(300, 500)[::step] for step in (1, -1, 1, -1)]
    with ThreadPoolExecutor(threads) as pool:
        encoder = PngEncoder()
        for rgb in screens:
            assert_shows(pool.submit(encoder.encode, laid_out(rgb, "BGRX"), pool).result(), rgb)


def test_kept_pngs_share_their_unchanged_bands():
    encoder, rgb = PngEncoder(), noise(200, 960)
    screens = [laid_out(touched(rgb, Box(x, 0, x + 1, 1), 0), "BGRX") for x in range(10)]
    whole = len(encoder.encode(laid_out(rgb, "BGRX")).to_bytes())
    tracemalloc.start()
    try:
        kept = [encoder.encode(screen) for screen in screens]
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < whole * len(kept) / 10


def test_a_png_holds_no_raw_pixels():
    array = noise(40, 40)
    raw = weakref.ref(array)
    png = PngEncoder().encode(Pixels(array, "RGB"))
    del array
    gc.collect()
    assert raw() is None
    assert_shows(png, noise(40, 40))


@given(pictures(), layouts, layouts, st.integers(0, 2), st.data())
def test_changed_box_bounds_exactly_what_differs(rgb, old_layout, new_layout, channel, data):
    box, before = data.draw(boxes(rgb)), laid_out(rgb, old_layout)
    for layout in (old_layout, new_layout):
        assert changed_box(before, laid_out(rgb, layout, fourth=0)) is None
        assert changed_box(before, laid_out(touched(rgb, box, channel), layout, fourth=0)) == box


def test_all_of_a_resized_picture_has_changed():
    assert changed_box(Pixels(noise(4, 4), "RGB"), Pixels(noise(5, 3), "RGB")) == Box(0, 0, 5, 3)


@given(pictures(), layouts, st.data())
def test_a_crop_has_the_pixels_of_its_box(rgb, layout, data):
    box = data.draw(boxes(rgb))
    crop = laid_out(rgb, layout).crop(box)
    assert (crop.width, crop.height) == (box.width, box.height)
    np.testing.assert_array_equal(crop.rgb(), rgb[box.y0 : box.y1, box.x0 : box.x1])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_jpeg_keeps_size_and_colour(layout):
    rgb = np.full((21, 33, 3), (200, 90, 20), np.uint8)
    decoded = Pixels.decode(JpegEncoder().encode(laid_out(rgb, layout, fourth=0), 90))
    np.testing.assert_allclose(decoded.rgb().astype(int), rgb, atol=3)


def assert_decodes_as_in_one_piece(jpeg, rgb, quality):
    whole = simplejpeg.encode_jpeg(rgb, quality, colorsubsampling="420", fastdct=quality <= 85)
    np.testing.assert_array_equal(Pixels.decode(jpeg).rgb(), Pixels.decode(whole).rgb())
    # Pillow forgives stray bytes and restart markers out of order; other decoders don't.
    simplejpeg.decode_jpeg(jpeg, strict=True)


@given(pictures(), layouts, st.data())
def test_every_jpeg_of_a_changing_screen_decodes_as_one_made_in_one_piece(rgb, layout, data):
    encoder = JpegEncoder()
    for quality in data.draw(st.lists(st.sampled_from([1, 80, 80, 100]), min_size=2, max_size=4)):
        assert_decodes_as_in_one_piece(encoder.encode(laid_out(rgb, layout), quality), rgb, quality)
        rgb = touched(rgb, data.draw(boxes(rgb)), 1)


def test_a_jpeg_has_more_bands_than_there_are_restart_markers():
    rgb = noise(301, 613)
    with ThreadPoolExecutor(1) as pool:
        assert_decodes_as_in_one_piece(JpegEncoder().encode(laid_out(rgb, "BGRX"), 80, pool), rgb, 80)


def test_a_png_of_a_photo_is_about_as_small_as_pillows():
    coarse = Image.fromarray(noise(8, 4)).resize((1280, 320), Image.Resampling.BICUBIC)
    rgb, file = np.asarray(coarse) // 2 + noise(1280, 320)[..., :1] // 64, io.BytesIO()
    Image.fromarray(rgb).save(file, "PNG")
    assert len(PngEncoder().encode(Pixels(rgb, "RGB")).to_bytes()) < 1.2 * file.tell()


def test_a_png_of_unsmoothed_text_is_exact_and_about_as_small_as_pillows():
    image, file, chance = Image.new("RGB", (1280, 200), "white"), io.BytesIO(), random.Random(0)
    font = ImageFont.load_default_imagefont()
    for top in range(0, 200, 16):
        words = chance.choices(topics["execmodel"].split(), k=40)
        ImageDraw.Draw(image).text((0, top), " ".join(words).encode("ascii", "replace").decode(), "black", font)
    image.save(file, "PNG")
    png = PngEncoder().encode(laid_out(np.asarray(image), "BGRX"))
    assert_shows(png, np.asarray(image))
    assert len(png.to_bytes()) < 1.2 * file.tell()


def test_a_lower_quality_gives_a_smaller_jpeg():
    pixels = Pixels(noise(64, 64), "RGB")
    assert len(JpegEncoder().encode(pixels, 20)) < len(JpegEncoder().encode(pixels, 90))


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA"])
def test_a_png_of_any_mode_is_decoded(mode):
    image, file = Image.fromarray(noise(9, 5)).convert(mode), io.BytesIO()
    image.save(file, "PNG")
    np.testing.assert_array_equal(Pixels.decode(file.getvalue()).rgb(), np.asarray(image.convert("RGB")))


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Pixels.from_bytes(bytes(11), 2, 2, "RGB"), "11 bytes are not a 2x2 RGB picture"),
        (lambda: Pixels.from_bytes(b"", 0, 0, "RGB"), "not a 0x0"),
        (lambda: Pixels.from_bytes(bytes(3), 1, 1, "HSV"), "layout must be one of"),
        (lambda: Pixels(noise(2, 2), "BGRX"), "height x width x 4"),
        (lambda: Pixels(np.zeros((2, 2, 3)), "RGB"), "not float64"),
        (lambda: Pixels(noise(2, 2), "RGB").crop(Box(0, 0, 3, 1)), "not a part of a 2x2"),
        (lambda: Pixels(noise(2, 2), "RGB").crop(Box(1, 1, 1, 2)), "not a part of a 2x2"),
        (lambda: Pixels.decode(b"GIF89a"), "not a readable PNG or JPEG"),
        (lambda: JpegEncoder().encode(Pixels(noise(2, 2), "RGB"), 0), "quality must be 1 to 100"),
    ],
)
def test_bad_input_is_refused(attempt, message):
    with pytest.raises(ValueError, match=message):
        attempt()


def test_png_needs_no_pillow():
    script = (
        "import sys; from deskspec.imaging import Pixels; from deskspec.imaging.png import PngEncoder;"
        "PngEncoder().encode(Pixels.from_bytes(bytes(3), 1, 1, 'RGB')).pixels(); print('PIL' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
