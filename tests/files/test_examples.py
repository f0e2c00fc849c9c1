import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from victor_edge.files import InputError, lines
from victor_edge.files.examples import parse_example, read_examples, write_examples

LINES = [
    {"decision_type": "ERROR_CLASSIFICATION", "input": "Zeitüberschreitung; retry,\nlater", "output": "transient"},
    {"decision_type": "PROMPT_FOCUS", "input": "fix it", "output": {"sections": ["grounding", "completion"]}},
]
JSONL = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in LINES)
CSV = (
    "decision_type|error_message|user_message|error_type|sections\n"
    'ERROR_CLASSIFICATION|"Zeitüberschreitung; retry,\nlater"||transient|\n'
    'PROMPT_FOCUS||fix it||"grounding, completion"\n'
)


def read(tmp_path, name, content):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(read_examples([tmp_path / name]))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("windows.jsonl", "\ufeff\r\n" + JSONL.replace("\n", "\r\n\r\n")),
        ("case.JSONL", JSONL.replace("ERROR_CLASSIFICATION", "Error classification").replace("transient", "TRANSIENT")),
        ("packed.jsonl.gz", gzip.compress(JSONL.encode())),
        ("comma.csv", CSV.replace("|", ",")),
        (
            "excel.CSV",
            "\ufeffMy examples;;;;\n;;;;\n" + CSV.replace("|", ";").replace("error_type", "Error Type") + ";;;;\n",
        ),
        ("tabs.tsv", CSV.replace("|", "\t")),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_files_as_people_save_them_read_like_a_clean_one(tmp_path, name, content):
    assert read(tmp_path, name, content) == [parse_example(line) for line in LINES]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", JSONL + "{torn", "a.jsonl:3: not JSON"),
        ("a.jsonl", JSONL.replace("transient", "transcient"), "a.jsonl:1: .*did you mean 'transient'"),
        ("a.jsonl", JSONL.replace('"output"', '"ouptut"'), "is 'ouptut' misspelt"),
        ("a.jsonl", json.dumps(LINES[0] | {"grup": "a"}), "is 'grup' misspelt"),
        ("a.jsonl", json.dumps(LINES[1] | {"input": {"user_message": "", "previus_reply": ""}}), "'previus_reply'"),
        ("a.jsonl", JSONL.replace("fix it", "исправь эту ошибку, пожалуйста").encode("cp1251", "ignore"), "not UTF-8"),
        ("a.jsonl", '{"input": ' + "[" * 100_000, "nested too deeply"),
        ("a.jsonl", json.dumps(LINES[0] | {"format_version": 2}), "needs a newer"),
        ("a.jsonl.gz", gzip.compress(JSONL.encode())[:-20], "ended before"),
        ("a.csv", CSV.replace("decision_type", "decison_type"), "is 'decison_type' misspelt"),
        ("a.csv", CSV.replace("error_type", "eror_type"), "is 'eror_type' misspelt"),
        ("a.csv", CSV + "a|b|c|d|e|f\n", "a.csv:5: more cells than columns"),
    ],
    ids=range(12),
)
def test_a_bad_file_names_its_fault(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, name, content)


def test_a_spreadsheet_can_hold_a_correction(tmp_path):
    table = "decision_type,input,output,rejected\nerror_classification,locked,permanent,transient"
    assert read(tmp_path, "a.csv", table)[0].rejected == {"error_type": "transient"}


def test_an_overlong_line_is_refused_and_the_next_one_is_still_read(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(b"x" * (2 * lines.MAX_LINE_BYTES + 9) + b"\n{}\n")
    (_, long), following = lines.read_lines(tmp_path / "a.jsonl")
    assert following == (2, b"{}\n")
    with pytest.raises(ValueError, match="longer than 32 MB"):
        lines.parse_object(long)


@given(st.text(st.characters() | st.sampled_from("\x00\u2028\r\ud800")))
def test_any_text_survives_writing_and_reading(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("examples") / "a.jsonl"
    example = parse_example(LINES[0] | {"input": text.replace("\ud800", "\ud800 ")})
    write_examples(path, [example])
    assert list(read_examples([path])) == [example]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "decision_type,user_message,label\nTOOL_NECESSITY,hi,false\n"),
        ("a.csv", "decision_type;text;requires_tools\nTOOL_NECESSITY;hi;FALSCH\n"),
        ("a.txt", "decision_type\tinput\toutput\r\nTOOL_NECESSITY\thi\tFAUX\r\n".encode("utf-16")),
        ("a.jsonl", '{"decision_type": "TOOL_NECESSITY", "input": "hi", "label": false}'),
        ("a.jsonl", '{"decision_type": "TOOL_NECESSITY", "input": "hi", "requires_tools": false}'),
    ],
    ids=range(5),
)
def test_the_answer_is_found_where_people_put_it(tmp_path, name, content):
    (example,) = read(tmp_path, name, content)
    assert (example.context.user_message, example.output) == ("hi", {"requires_tools": False})


@pytest.mark.parametrize("column", ["category", "answer"])
def test_an_answer_under_another_name_is_not_lost_unnoticed(tmp_path, column):
    with pytest.raises(InputError, match=f"'{column}' seems to hold the right answer"):
        read(tmp_path, "a.csv", f"decision_type,error_message,{column}\nERROR_CLASSIFICATION,busy,transient\n")


def test_an_input_of_the_wrong_shape_is_an_error(tmp_path):
    line = {"decision_type": "LOOP_DETECTION", "input": {"steps": [{"name": "ls", "output": "a"}]}, "output": False}
    with pytest.raises(InputError, match=r"a\.jsonl:1: steps"):
        read(tmp_path, "a.jsonl", json.dumps(line))


def test_a_cell_may_be_long(tmp_path):
    (example,) = read(tmp_path, "a.csv", f"decision_type,input\nERROR_CLASSIFICATION,{'x' * 200_000}\n")
    assert len(example.context.error_message) == 200_000
