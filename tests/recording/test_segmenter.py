from itertools import accumulate, pairwise

from hypothesis import given
from hypothesis import strategies as st

from deskspec.recording.segmenter import Segmenter, Size

steps_ms = st.integers(-50, 400) | st.sampled_from([0, 999, 1000, 2000, 2001, 9000])
sizes = st.sampled_from([Size(64, 48)] * 6 + [Size(48, 64)])
rates = st.integers(1, 60)


@given(st.lists(st.tuples(steps_ms, sizes), min_size=1, max_size=40), rates, st.integers(1, 4))
def test_each_frame_is_in_one_segment_and_each_cut_has_a_reason(frames, fps, max_segment_s):
    segmenter, cuts, members = Segmenter(fps, max_segment_s), [], [[]]
    for at_ms, (_, size) in zip(accumulate(step for step, _ in frames), frames, strict=True):
        placement = segmenter.place(10_000 + at_ms, size)
        if placement.closes:
            cuts.append(placement.closes)
            members.append([])
        members[-1].append((placement.offset_ms, size, 10_000 + at_ms))
    cuts.append(segmenter.close())

    assert segmenter.close() is None
    latest_ms = 0
    for cut, inside in zip(cuts, members, strict=True):
        offsets = [offset for offset, _, _ in inside]
        assert (cut.frames, {size for _, size, _ in inside}) == (len(inside), {cut.size})
        assert (offsets[0], offsets[-1]) == (0, cut.last_ms - cut.first_ms)
        assert all(0 < later - earlier <= 2000 for earlier, later in pairwise(offsets))
        assert offsets[-1] < max_segment_s * 1000
        assert cut.until_ms > cut.last_ms
        for offset, _, at_ms in inside:
            latest_ms = max(at_ms, latest_ms + 1)
            assert cut.first_ms + offset == latest_ms
    for cut, following in pairwise(cuts):
        if following.first_ms - cut.last_ms <= 2000:
            assert cut.size != following.size or following.first_ms - cut.first_ms >= max_segment_s * 1000
            assert cut.until_ms == following.first_ms


@given(rates, st.lists(st.integers(0, 400), min_size=1, max_size=30))
def test_repeats_open_no_gap_and_are_never_ahead_of_the_clock_or_too_many(fps, delays_ms):
    segmenter = Segmenter(fps, 3600)
    segmenter.place(10_000, Size(2, 2))
    for delay_ms in delays_ms:
        now_ms, last_ms = segmenter.repeat_deadline_ms + delay_ms, segmenter.last_ms
        at_ms = segmenter.repeat_time(now_ms)
        assert last_ms + 1000 // min(fps, 5) <= at_ms <= now_ms
        assert segmenter.place(at_ms, Size(2, 2)).closes is None


@given(st.integers(1, 8192), st.integers(1, 8192), st.none() | st.integers(64, 8192))
def test_a_size_is_even_within_the_cap_and_keeps_its_shape(width, height, max_edge):
    size = Size(width, height).within(max_edge)
    scale = min(1, (max_edge or 8192) / max(width, height))
    for side, native in zip(size, (width, height), strict=True):
        assert side % 2 == 0
        assert native * scale - 2 <= side <= max(2, native * scale + 1e-6)
