import pytest

from victor_edge.files import InputError
from victor_edge.files.compression import open_as
from victor_edge.files.config import read_yaml
from victor_edge.files.lines import read_objects
from victor_edge.files.tables import read_table

TEXT = "café can’t – 5 €"
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("suffix", ["", ".gz", ".xz", ".zst"])
def test_every_format_reads_alike_in_every_encoding(tmp_path, encoding, suffix):
    def saved(text):
        with open_as(tmp_path / f"a{suffix}", suffix, "wb") as file:
            file.write(text.encode(encoding))
        return tmp_path / f"a{suffix}"

    assert read_yaml(saved(f"name: {TEXT}\r\n")) == {"name": TEXT}
    assert list(read_table(saved(f"name;n\r\n{TEXT};1\r\n"), ["name"])) == [(2, {"name": TEXT, "n": "1"})]
    assert list(read_objects(saved(f'{{}}\r\n\r\n{{"name": "{TEXT}"}}\r\n'))) == [(1, {}), (3, {"name": TEXT})]


def test_windows_1252_is_found_far_into_a_file(tmp_path):
    (tmp_path / "a").write_bytes(b"{}\n" * 50_000 + f'{{"name": "{TEXT}"}}'.encode("cp1252"))
    assert list(read_objects(tmp_path / "a"))[-1][1] == {"name": TEXT}


def test_another_script_is_refused_and_not_garbled(tmp_path):
    (tmp_path / "a").write_bytes("name\n接続できません\n".encode("shift_jis"))
    with pytest.raises(InputError, match="save the file as UTF-8"):
        list(read_table(tmp_path / "a", ["name"]))


@pytest.mark.parametrize("suffix", [".gz", ".xz", ".zst"])
def test_a_damaged_archive_is_named(tmp_path, suffix):
    (tmp_path / f"a{suffix}").write_bytes(b"not packed at all")
    with pytest.raises(InputError, match=f"a{suffix}: "):
        list(read_objects(tmp_path / f"a{suffix}"))


def test_a_last_line_that_is_torn_anywhere_is_skipped_and_said(tmp_path, caplog):
    line = '{"a": {"b": [1.5, true, null]}, "c": "größe \\u00e9\\n"}'.encode()
    for cut in range(1, len(line)):
        caplog.clear()
        (tmp_path / "a").write_bytes(b"{}\n" + line[:cut])
        assert list(read_objects(tmp_path / "a")) == [(1, {})]
        assert "a:2: skipped" in caplog.text
