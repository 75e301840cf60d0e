import codecs
import os
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanfill.engine.errors import InputError
from spanfill.engine.files.source import UnusableFile, decode_source, read_source

TEXT = "name = 'café'\r\nx = 1"


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (TEXT.encode(), TEXT),
        (TEXT.encode("utf-8-sig"), TEXT),
        (TEXT.encode("latin-1"), TEXT),
        (codecs.BOM_UTF16_LE + TEXT.encode("utf-16-le"), TEXT),
        (codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"), TEXT),
        (codecs.BOM_UTF32_LE + TEXT.encode("utf-32-le"), TEXT),
        (b"# \x93quoted\x94\n", "# “quoted”\n"),
        (b"#!/bin/python\n# coding: koi8-r\n'\xc4\xc1'", "#!/bin/python\n# coding: koi8-r\n'да'"),
        (b"# -*- coding: latin-1-unix -*-\n'\xe9'", "# -*- coding: latin-1-unix -*-\n'é'"),
        (b"x = 1 # caf\xe9", "x = 1 # café"),
        ("x = ['naïve', 'größe', ÉTÉ]".encode("cp1252"), "x = ['naïve', 'größe', ÉTÉ]"),
        ('kind = "ソフトの機能"'.encode("shift_jis"), 'kind = "ソフトの機能"'),
        (b"x = '\x1b[0m +AGE- ~{ab~}'", "x = '\x1b[0m +AGE- ~{ab~}'"),
        (b"x = 1\n# coding: koi8-r\n'\xc3\xa9'", "x = 1\n# coding: koi8-r\n'é'"),
        (b"# coding: shift_jis\n'\x95\\'", "# coding: shift_jis\n'表'"),
        (b"GIF89a = 1", "GIF89a = 1"),
        (b"", ""),
    ],
)
def test_text_is_decoded_and_encodes_back(tmp_path, content, text):
    (tmp_path / "a.py").write_bytes(content)
    source = read_source(tmp_path / "a.py")
    assert source.text == text
    assert source.encode(text) == content


def test_a_comment_that_names_no_text_encoding_is_only_a_comment():
    assert decode_source("# encoding: base64\né".encode(), "a.yaml").text.endswith("é")


@given(st.sampled_from([b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, b"# coding: utf-7\n"]), st.binary())
def test_any_bytes_round_trip_or_are_refused(start, rest):
    try:
        source = decode_source(start + rest, "a.py")
    except UnusableFile as error:
        assert error.cause.startswith(("binary", "undecodable"))
    else:
        assert source.encode(source.text) == start + rest


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\x7fELF\0\0", "binary"),
        (b"\xef\xbb\xbfx = '\xe9'", "undecodable"),
        ('a = "あいう"; b = "'.encode("cp932") + b'\x87\x90"', "would not give the same bytes back"),
        ("s = '表'".encode("shift_jis"), "half of a character"),
        (b"# coding: utf-8\n'\xe9'\n", "coding comment"),
        (b"x" * 101, "too large"),
    ],
)
def test_refusals_name_the_file_and_the_cause(tmp_path, content, cause):
    (tmp_path / "a.py").write_bytes(content)
    with pytest.raises(InputError, match=rf"a\.py: .*{cause}"):
        read_source(tmp_path / "a.py", max_bytes=100)


def test_only_regular_files_are_opened(tmp_path):
    os.mkfifo(tmp_path / "pipe.py")
    for name, cause in [("pipe.py", "not a regular file"), (".", "a folder"), ("gone.py", "No such file")]:
        with pytest.raises(UnusableFile, match=cause) as caught:
            read_source(tmp_path / name)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize("lines", [0, 40])
def test_a_control_character_does_not_make_ascii_another_encoding(lines):
    assert decode_source(b"x = '\x1b'\n" + b"total = count + 1\n" * lines, "a.py").encode("é") == "é".encode()


def test_a_character_that_the_encoding_lacks_is_refused():
    with pytest.raises(InputError, match="cp1252, has no character"):
        decode_source(b"# \xe9\n", "a.py").encode("名")
