import pytest
from hypothesis import given
from hypothesis import strategies as st

from victor_edge.files.redaction import redact, redact_json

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
