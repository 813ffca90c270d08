import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from linksim import LinkError
from linksim.blocks.channels.sigmf_files import read_recording

SAMPLES = (np.arange(40) * (1 - 2j)).astype("<c8")
DATA = SAMPLES.tobytes()


def write(data=DATA, fields=None, captures=({"sample_start": 0},), annotations=(), name="take/a"):
    def core(part):
        return {f"core:{key}": value for key, value in part.items()}

    fields = {"datatype": "cf32_le", "version": "1.0.0"} | (fields or {})
    Path("take").mkdir(exist_ok=True)
    Path(f"take/{fields['dataset']}" if "dataset" in fields else f"{name}.sigmf-data").write_bytes(data)
    parts = {"global": core(fields), "captures": [*map(core, captures)], "annotations": [*map(core, annotations)]}
    Path(f"{name}.sigmf-meta").write_text(json.dumps(parts))
    return name


def archived(kind, suffix):
    return str(Path(shutil.make_archive("packed", kind, ".", "take")).rename(f"packed{suffix}"))


WRAPPED = b"HEAD!" + DATA[:80] + b"hdr" + DATA[80:] + b"the end, at last"
LAYOUTS = {
    "plain": {},
    "no captures": {"captures": []},
    "cut short": {"data": DATA + b"abc"},
    "named": {"fields": {"dataset": "radio.cfile"}},
    "late capture": {"captures": [{"sample_start": 7}]},
    "annotated": {
        "fields": {"offset": 5000},
        "captures": [{"sample_start": 5000}],
        "annotations": [{"sample_start": 5003, "sample_count": 30}],
    },
    **{
        f"headers from {first}": {
            "data": WRAPPED,
            "fields": {
                "dataset": "radio.dat",
                "offset": 900,
                "trailing_bytes": 16,
                "sha512": hashlib.sha512(WRAPPED).hexdigest(),
            },
            "captures": [{"sample_start": first, "header_bytes": 5}, {"sample_start": first + 10, "header_bytes": 3}],
        }
        for first in (0, 900)
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_samples_alone_or_in_an_archive(layout):
    stem = write(**LAYOUTS[layout])
    kinds = {"tar": ".sigmf", "gztar": ".sigmf.gz", "xztar": ".sigmf.xz", "zip": ".sigmf.zip"}
    for name in (stem, f"{stem}.sigmf-meta", *map(archived, kinds, kinds.values()), "packed"):
        np.testing.assert_array_equal(read_recording(name).samples, SAMPLES)


@pytest.mark.parametrize(
    ("datatype", "dtype", "zero", "unit"),
    [("cu8", "u1", 128, 128), ("ci8", "i1", 0, 128), ("ci16_be", ">i2", 0, 2**15), ("cf64_be", ">f8", 0, 1)],
)
def test_sample_formats(datatype, dtype, zero, unit):
    name = write((SAMPLES.view("f4") + zero).astype(dtype).tobytes(), {"datatype": datatype})
    np.testing.assert_array_equal(read_recording(name).samples * unit, SAMPLES)


def test_one_of_several_channels_is_chosen():
    name = write(fields={"num_channels": 2})
    np.testing.assert_array_equal(read_recording(name, 2).samples, SAMPLES[1::2])
    for channel in (None, 3):
        with pytest.raises(LinkError, match="num_channels is 2"):
            read_recording(name, channel)


def test_captures_tell_of_lost_samples_and_retuning():
    first = {"sample_start": 0, "global_index": 1000, "frequency": 1e9}
    recording = read_recording(write(captures=[first, {"sample_start": 10, "global_index": 1013, "frequency": 2e9}]))
    np.testing.assert_array_equal(recording.samples, np.insert(SAMPLES, [10] * 3, np.nan))
    assert recording.retuned == [13]


@pytest.mark.parametrize(
    ("layout", "words"),
    [
        ({"fields": {"sha512": "0" * 128}}, "hash does not match"),
        ({"fields": {"datatype": "rf32_le"}}, "complex samples"),
        ({"fields": {"datatype": "cu12"}}, "cannot be read as SigMF"),
        ({"fields": {"dataset": "../elsewhere"}}, "beside the metadata"),
        ({"fields": {"trailing_bytes": 999}}, "no samples"),
        ({"captures": [{"sample_start": 0}, {"sample_start": 41}]}, "do not fit its 40 samples"),
    ],
)
def test_a_faulty_recording_is_refused(layout, words):
    with pytest.raises(LinkError, match=f"take/a.*{words}"):
        read_recording(write(**layout))


def test_an_archive_of_two_or_a_damaged_one_is_refused():
    write(), write(name="take/b")
    with pytest.raises(LinkError, match="holds 2 recordings"):
        read_recording(name := archived("gztar", ".sigmf.gz"))
    Path(name).write_bytes(Path(name).read_bytes()[:100])
    with pytest.raises(LinkError, match="cannot be read as SigMF"):
        read_recording(name)
