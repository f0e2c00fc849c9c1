"""Secrets that are given to a telling name: `DB_PASS=...`, `"apiKey": ...`, `--token ...`, "the password is ..."."""

import re
from collections.abc import Iterable, Iterator

from victor_edge.files.redaction.names import Secrecy, is_secret, secrecy_of, speaks_of_a_secret
from victor_edge.files.redaction.values import (
    QUOTE,
    Span,
    Value,
    is_code,
    is_password_like,
    is_random,
    is_surely_a_password,
    readability,
    value_at,
)

_NAME_PART = re.compile(r"[a-z\d_.-]{0,60}")
_TYPE = r"(?:: ?[&A-Za-z][\w.\[\]<>|?&' ]{1,30}?| string| As String|\[\d*\])"
_ASSIGNED = re.compile(
    rf"(?:{QUOTE}|&quot;|\*\*)?\]?(?:{_TYPE}(?= = |=[\"']))?"
    r"(?P<operator>[ \t]{0,40}(?:(?:=>|[:?+]=|[|?]{2}=|[=!]==?|<-)(?=[ \"'])|:(?!:\w+(?:::|\())|=|%3[AD])"
    r"(?:\*\*(?= ))?[ \t]{0,80})"
    r"(?:[|>][+-]?\r?\n[ \t]{1,80})?"
)
_ELEMENT = re.compile(
    r"[\"']?(?: [^<>\n]{0,80})?>\s{0,40}(?:<!\[CDATA\[)?(?P<value>\S{1,500}?)(?:\]\]>)?\s{0,40}</[\w:.-]+>"
)
_VALUE_OF_NAME = re.compile(
    rf"""(?:{QUOTE}|</\w+>)?[,{{ \t]{{0,3}}(?:\s|\\+n){{0,80}}+"""
    rf"""(?:(?:type|description|sensitive)\b.{{0,200}}+\s{{1,80}}+){{0,3}}"""
    rf"""(?:(?:{QUOTE})?(?:[Pp]arameter)?(?:[Vv]alue|default)(?:{QUOTE})?[ \t]{{0,20}}[:=][ \t]{{0,3}}"""
    r"|<(?:string|value)>|--(?:value|body|secret-string)[ =])"
)
_SPACES = re.compile(r"[ \t]{1,40}(?![-|&<>\\])")
_COMMAND_BEFORE = re.compile(
    r"""(?:(?:^|[\n;&>$"] ?)set|\b(?:setx|setenv|ENV|config set|configure set|set -\w+"""
    r"""|(?:machine \S+\s+|default |(?<=\n) *)login \S+))\s+$"""
)
# MySQL's `-psecret` is a password, and no flag that takes one.
_TAKES_AN_ARGUMENT = re.compile(r"-(?!p(?!ass|w))|requirepass$|masterauth$")
_SETTER_BEFORE = re.compile(rf"(?i)(?:env|environ\.\w+|define|fetch|property|variable|setdefault|put)\({QUOTE}$")
_NEXT_STRING = re.compile(rf"{QUOTE}(?:, ?(?:default ?= ?)?|\) ?(?:or|\|\||\?[?:]) ?)(?={QUOTE})")
_LINE_BEFORE = re.compile(r"(?:^|\n|\\n)(?P<indent>[ \t]*)(?:\d+[\t→:][ \t]*)?(?:[-+#] ?)?$")
_LINE_AFTER = re.compile(r"""[ \t]*(?:$|[\r\n#]|\\+[nr]|["']$)""")
# Where a value may start: after a space, or after a mark that opens a string or an argument.
_NEXT_VALUE = re.compile(rf"""(?:(?!\\n)[^\s"'`(]){{0,60}}?(?:(?<=:)\s{{1,40}}|[ \t]{{1,40}}|\(|(?={QUOTE}))""")
_QUOTE_END = re.compile(rf"(?:{QUOTE})?")
_COMMIT = re.compile(r"(?i)(?:commit|sha\d*|hash|id)\W{1,4}$")
_INTRODUCED = re.compile(rf"(?i)(?:(?: is:?| was| to|word|,) |word\()(?:{QUOTE})?$")
_GIVEN = re.compile(rf"(?: is| are|[a-z]\(| =) ?(?:{QUOTE})?$")
_SAID_BEFORE = re.compile(r" (?:as|is|for) (?:the|my|your|our|its|an?) (?:\w+ ){0,2}$")
_LONG_NAMES = ("credential", "credentials", "passphrase", "passwords")
_NEARBY_VALUES = 9


def named_secrets(text: str, lowered: str, cue_places: Iterable[int]) -> Iterator[Span]:
    """The secrets that go with a telling name, given where the text holds `CUES`, in order."""
    done = 0
    for cue in cue_places:
        if cue < done:
            continue
        start = cue - _name_length(lowered[max(0, cue - 60) : cue][::-1])
        done = cue + _name_length(lowered[cue : cue + 60])
        if text[start - 1 : start + 1] in ("\\n", "\\t"):
            start += 1
        secrecy = secrecy_of(text[start:done])
        value = _secret_after(text, start, done, secrecy) if secrecy else None
        if value:
            yield value.span
            # A nearer name may yet claim more of a value that was found from afar.
            if value.start - done < 4:
                done = max(done, value.end)


def _name_length(text: str) -> int:
    part = _NAME_PART.match(text)
    return part.end() if part else 0


def _secret_after(text: str, start: int, end: int, secrecy: Secrecy) -> Value | None:
    """The secret that goes with the name between `start` and `end`."""
    name, before = text[start:end], text[max(0, start - 80) : start]
    assigned = _ASSIGNED.match(text, end)
    if _means_something_else(name, before, text[end : end + 3], assigned is not None):
        return None
    element = _ELEMENT.match(text, end) if "<" in before else None
    if assigned:
        value = value_at(text, assigned.end())
        is_literal = value is not None and _is_literal(text, before, name, assigned["operator"], value)
    elif element:
        value, is_literal = Value(element["value"], *element.span("value")), True
    else:
        link = _link(text, before, name, end)
        value = value_at(text, link.end()) if link else None
        is_literal = bool(link and value and (value.quoted or _stands_alone(text, link[0], name, value)))
    if value and is_secret(value.text, secrecy, is_literal):
        return value
    return _nearby_secret(text, end, secrecy) or _secret_before(text, start)


def _means_something_else(name: str, before: str, after: str, is_assigned: bool) -> bool:
    if name.lower() == "pass":  # The verb, the statement, or a test's verdict.
        return not is_assigned or (name == "PASS" and after.startswith(":"))
    if name == "login":  # A user's name.
        return is_assigned
    # A shell's expansion that gives no default.
    return before.endswith("${") and after.startswith((":?", ":+", ":-$", ":-}"))


def _link(text: str, before: str, name: str, end: int) -> re.Match[str] | None:
    """What leads to the value in `--password x`, `setx TOKEN x`, `getenv("TOKEN", "x")` or `name: TOKEN, value: x`."""
    link = _VALUE_OF_NAME.match(text, end)
    if not link and (_TAKES_AN_ARGUMENT.match(name) or _COMMAND_BEFORE.search(before)):
        link = _SPACES.match(text, end)
    if not link and _SETTER_BEFORE.search(before):
        link = _NEXT_STRING.match(text, end)
    return link


def _stands_alone(text: str, link: str, name: str, value: Value) -> bool:
    """Whether a bare word is the value itself, and neither code nor the start of a flag's help."""
    is_help = name.startswith("-") and (value.text.isupper() or link != " ")
    return not is_help and not _is_variable(value.text) and not text.startswith((",", ")"), value.end)


def _is_literal(text: str, before: str, name: str, operator: str, value: Value) -> bool:
    """Whether a word there is the value itself, as in a file of settings, and neither code nor prose."""
    if value.quoted:
        # After a prompt such as "Password: ", the quote closes a string.
        is_closing = value.text.startswith((")", ",", " ")) and " " in value.text
        return not is_closing and operator.strip() not in ("==", "===", "!=", "!==")
    if _is_variable(value.text):
        return False
    if operator == "=":
        return name.isupper() or not (text.startswith((",", ")"), value.end) or before.endswith(("(", "  ")))
    line = _LINE_BEFORE.search(before)
    if not line or not _LINE_AFTER.match(text, value.end):
        return False
    return operator.strip() == ":" or (operator.strip() == "=" and not line["indent"] and "self." not in name)


def _is_variable(value: str) -> bool:
    """An expression, or a name that itself speaks of a secret, as `db_password` does. `supersecret` is neither."""
    is_expression = re.search(r"[.(\[<:]", value) is not None
    is_run_together = value.isalpha() and value.islower() and len(value) > 8 and value not in _LONG_NAMES
    return is_code(value) and (is_expression or (speaks_of_a_secret(value) and not is_run_together))


def _nearby_secret(text: str, place: int, secrecy: Secrecy) -> Value | None:
    """A random value among the next few of the line, as in `getenv("DB_PASSWORD", "...")` or a sentence."""
    closing = _QUOTE_END.match(text, place)
    place = closing.end() if closing else place
    for distance in range(_NEARBY_VALUES if secrecy > Secrecy.POSSIBLE else 4):
        gap = _NEXT_VALUE.match(text, place)
        value = value_at(text, gap.end()) if gap else None
        if not gap or not value:
            return None
        if len(value.text) >= 6 and _is_nearby_secret(text, value, secrecy, distance):
            return value
        closing = _QUOTE_END.match(text, value.end)
        place = closing.end() if value.quoted and closing else gap.end() + 1
    return None


def _secret_before(text: str, start: int) -> Value | None:
    """As in "use ... as the password"."""
    window = max(0, start - 120)
    link = _SAID_BEFORE.search(text, window, start)
    value = value_at(text, text.rfind(" ", window, link.start()) + 1 or window) if link else None
    return value if value and is_random(value.text) else None


def _is_nearby_secret(text: str, value: Value, secrecy: Secrecy, distance: int) -> bool:
    before = text[max(0, value.start - 10) : value.start]
    if _COMMIT.search(before) or _starts_with_a_name(value.text):
        return False
    if secrecy is Secrecy.CERTAIN and distance < 4 and _INTRODUCED.search(before):
        return is_password_like(value.text)
    if secrecy > Secrecy.POSSIBLE and _GIVEN.search(before):
        return is_surely_a_password(value.text.rpartition(":")[2]) or is_random(value.text)
    return is_random(value.text) and (value.quoted or secrecy > Secrecy.POSSIBLE or len(value.text) >= 16)


def _starts_with_a_name(value: str) -> bool:
    """Whether the value is a call or another assignment, whose parts are judged on their own."""
    start = re.match(r"[\w.-]{4,}(?=[(\[=])", value)
    return start is not None and readability(start[0]) >= 0.8
