import random
import string
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from victor_edge.files.redaction import Redactor, redact, redact_json

# Put together here so that no scanner takes this file for a leak.
RANDOM = "aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC1eF3hJ5"
TOKENS = [prefix + RANDOM for prefix in ("sk-ant-api03-", "ghp_", "hf_", "xoxb-", "AIza", "eyJ", "")]


@pytest.mark.parametrize("token", [*TOKENS, "AKIA" + "A1" * 8, "sk-" + "0a" * 16, "sk_live_" + "a" * 24])
@pytest.mark.parametrize("around", ["{}", "é ({})", r"line\n{}", "MY_VAR={}", "https://example.com/?k={}&x"])
def test_a_token_is_taken_out_wherever_it_stands(token, around):
    redacted = redact(around.format(token))
    assert "[redacted]" in redacted and token[-12:] not in redacted


@pytest.mark.parametrize(
    ("text", "redacted"),
    [
        ("DB_PASSWORD=hunter2 make", "DB_PASSWORD=[redacted] make"),
        ('{"api_key": "open sesame"}', '{"api_key": "[redacted]"}'),
        ("login --password hunter2", "login --password [redacted]"),
        ('-H "Authorization: Basic a2ltOnB3"', '-H "Authorization: [redacted]"'),
        ("postgres://kim:p@ss@db/app", "postgres://kim:[redacted]@db/app"),
        ("a -----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY----- b", "a [redacted] b"),
        ("ask kim.lee+x@mail.example.com.", "ask [email]."),
        (r"/home/kim/a /Users/zoë/b C:\Users\Kim Lee\c", r"~/a ~/b ~\c"),
        (r"out\n/home/kim/a", r"out\n~/a"),
    ],
)
def test_what_is_private_is_replaced(text, redacted):
    assert redact(text) == redacted


@pytest.mark.parametrize(
    "text",
    [
        "max_tokens=4096, token = read_token(), password: string, key=${API_KEY}",
        "git@github.com:org/repo.git react@18.2.0 @scope/pkg",
        "src/pages/home/index.ts packages/Web2/src/components/SettingsPanel/index",
        "commit 3f2a9c1d4e5b6a7f8091a2b3c4d5e6f708192a3b task-runner-configuration-file hf_hub_download_with_retries",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


def test_json_is_redacted_by_key_and_by_value():
    value = {"accessToken": "abc", "tokens": 5, "kim@example.com": [{"cwd": "/home/kim"}, None]}
    assert redact_json(value) == {"accessToken": "[redacted]", "tokens": 5, "[email]": [{"cwd": "~"}, None]}


@given(st.text(st.characters()), st.sampled_from(TOKENS[:-1]))
def test_no_surroundings_hide_a_token(text, token):
    assert RANDOM not in redact(f"{text} {token} {text}")


def shapes(name):
    """Model-written lines. A secret's place is `{password}`, `{hex}` or `{token}`, and `⏎` is a line break."""
    lines = (Path(__file__).parent / "fixtures" / name).read_text(encoding="utf-8").splitlines()
    return [line.replace("⏎", "\n") for line in lines]


def test_no_part_of_a_secret_survives_in_any_common_syntax():
    rng, alphanumeric, leaks = random.Random(0), string.ascii_letters + string.digits, []
    for shape in shapes("secrets.txt") * 3:
        values = {
            "{password}": "".join(rng.choices(alphanumeric + "!@#$%^&*()-_+=", k=16)),
            "{hex}": rng.randbytes(16).hex(),
            "{token}": "".join(rng.choices(alphanumeric, k=28)),
        }
        text = shape
        for place, value in values.items():
            text = text.replace(place, value)
        redacted = redact(text)
        if any(value[at : at + 5] in redacted for value in values.values() for at in range(len(value) - 4)):
            leaks.append(redacted)
    assert leaks == []


def test_code_and_messages_about_secrets_are_left_alone():
    assert [redact(text) for text in shapes("harmless.txt")] == shapes("harmless.txt")


@pytest.mark.parametrize(
    "shape",
    [
        "DB_PASSWORD={}",
        "db:\n  password: {}\n  port: 1",
        "[db]\npassword = {}",
        'connect(password="{}")',
        "mysql -uroot -p{} shop",
        "curl -u kim:{} localhost",
        "machine example.com login kim password {}",
        "Server=db;Password={};Encrypt=true",
        "CREATE USER kim PASSWORD '{}'",
    ],
)
@pytest.mark.parametrize("password", ["letmein", "hunter2", "Summer2024!", "123456", "mysecretpassword"])
def test_a_password_that_a_person_chose_is_taken_out_and_no_more(shape, password):
    assert redact(shape.format(password)) == shape.format("[redacted]")


@pytest.mark.parametrize(
    "shape",
    [
        "The password is {}",
        "Log in with admin / {}",
        "Das Passwort lautet {}",
        "密码是{}",
        "creds are {}",
        "cypher-shell -u neo4j -p {}",
        'create_user("kim", "{}")',
        'bcrypt.hash("{}", 10)',
        'find("password").send_keys("{}")',
    ],
)
def test_a_chosen_password_is_taken_out_of_a_sentence(shape):
    assert redact(shape.format("correcthorse1860!")) == shape.format("[redacted]")


def test_different_values_stay_different_and_equal_ones_equal():
    redactor = Redactor()
    texts = ["invite a@example.com", "invite b@example.com", "cc a@example.com", "TOKEN=abc123", "--token abc124"]
    assert [redactor.text(text) for text in texts] == [
        "invite [email]",
        "invite [email 2]",
        "cc [email]",
        "TOKEN=[redacted]",
        "--token [redacted 2]",
    ]
    assert redactor.json({"password": "abc124"}) == {"password": "[redacted 2]"}
    assert redactor.text("/home/kim/a /home/lee/a /home/kim/b") == "~/a ~user2/a ~/b"


def test_json_is_redacted_by_what_stands_beside_a_value():
    value = {"env": [{"name": "DB_PASSWORD", "value": "abcd"}], "argv": ["mysql", "-u", "kim", "--password", "efgh"]}
    assert redact_json(value) == {
        "env": [{"name": "DB_PASSWORD", "value": "[redacted]"}],
        "argv": ["mysql", "-u", "kim", "--password", "[redacted 2]"],
    }


def test_redacting_again_changes_nothing():
    once = redact(f'password="abcd" token: {RANDOM} SECRET=efgh a@example.com b@example.com postgres://a:ijkl@db')
    assert redact(once) == once
