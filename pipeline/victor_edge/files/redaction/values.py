"""Reading a value out of any syntax, and telling a secret from words, code and placeholders."""

import re
from itertools import islice, pairwise
from typing import NamedTuple

Span = tuple[int, int]
QUOTE = r"""\\{0,7}["'`]"""
"""A quotation mark, perhaps escaped by the strings around it."""

# The 270 commonest pairs of letters in code and English: 96% of those in words, and 40% of random ones.
_FOLLOWERS = (
    "abcdfgiklmnprstuvxy baceijlorsuy cacehiklorstu dadeilorsub eabcdefgilmnpqrstvwxy faefilortu gaehilnrsu haeiort "
    "iabcdefglmnoprstvxz jeso keis ladefilostuy mabeimopsu nacdefgiklnopstuvy oabcdfgiklmnoprstuvw paeiloprstuyw qu "
    "racdefgiklmnoprstuy sacehiklmopstuyw tacdehiloprstuwy uabcefgilmnprst vaei waehinord xabcdefipt yenpst ze"
)
_COMMON_PAIRS = {(letters[0], follower) for letters in _FOLLOWERS.split() for follower in letters[1:]}
_WORD = re.compile(r"[A-Z]{3,}(?![a-z])|[A-Z]?[a-z]{2,}")
_ALPHANUMERIC = re.compile(r"[^\W_]+")
_ODD_MARK = re.compile(r"(?<=.)[!#%&*+?@^|~](?=.)")
_WORD_AND_NUMBER = re.compile(r"(?=.{8})[A-Z]?[a-z]{3}[A-Za-z]*[!@#$%*]?\d{2,}(?:[!@#$%^&*?]\w*)*")

_QUOTED = re.compile(
    r"""[bfruLN@]{0,2}(?P<quote>\\{0,7}(?:\"\"\"|'''|["'`])|&quot;)(?P<value>.{0,500}?)(?<!\\)(?P=quote)(?![^\W_])"""
)
_BARE = re.compile(r"""\\{0,7}["']?(?P<value>\S{1,200}[\w+/.-]{0,4000}=?=?)""")
# A password may hold any of these marks, so they end it only if what follows makes sense.
_NEXT_PART = re.compile(
    r"""(?:&amp;|[&;,])(?P<name>[A-Za-z_][\w.-]{2,40})[=:]|</[A-Za-z][\w:.-]{2,40}>|\]\]>"""
    r"""|\\*["'][\]})]*,[\[{]?\\*["']|\\+[nr](?=$|[\\"]|[A-Z_]{3}|[a-z_]{3})"""
)
_COMMON_FIELDS = {"user", "uid", "pwd", "host", "port", "server", "ssl", "key", "sig", "scope", "state", "next", "page"}
_CLOSERS = re.compile(r"""(?:\\*["'`])?[)\]}]{0,2}[;,.]?$""")
_NAME = r"[A-Za-z_][\w-]*"
_EXPRESSION = re.compile(
    rf"""[&*!@$(\[{{]{{0,2}}{_NAME}(?:(?:\??\.|::|->){_NAME})*[!?]?(?:!?[(\[<{{](?:[\w.,:'"`\\/&*=()\[\]<>{{}}-]|\$[\w{{])*)?"""
)
_REFERENCE = re.compile(
    r"""\\?\$(?:env:)?[A-Za-z_][\w.>-]*(?:\[[\w'$]+\]?)?"""
    r"""|\\?[$#%]?\{+[\w.:?!\[\]'" |()$-]*\}*s?|\\?\$\([\w./<-]*(?: .*)?\)?"""
    r"|%[sd](?:\\+n)?|<[\w .:/'-]+>?|\[[\w .-]+\]?|%\w+%|%\(\w+\)s?|__\w+__|![A-Za-z]+"
)
_NO_VALUE = re.compile(
    r"(?i)none|null|nil|true|false|yes|no|on|off|undefined|unset|empty|required|optional|include|omit|same-origin"
    r"|str|string|bytes|text|int|integer|number|bool|boolean|any|object|unknown|await|new|self|this|not|lambda|async"
    r"|function|inherit|read|write|redacted|hidden|masked|bearer|basic|todo|n/a|\W{1,3}|\d{1,3}|[$%?:]\w"
    r"|[*•x.…#_-]+|[\w-]{0,8}\.\.|[\w-]{0,14}(?:\.\.\.|…|\*\*\*+|xxxx+)|\*{4,}\w{0,4}|0x0+"
    r"|(?:[\w-]{0,12}[_-])?your[_ -][a-z_ -]+|\[(?:redacted|email)\b.*"
)
_LOCATION = re.compile(r"(?:[a-z]{2,12}://|(?:~|\.{1,2}|\$\w+)?/|[A-Z]:\\|arn:)[\w./\\:@ ${}-]*")
# Hard to read, yet plainly something else: links, files, dates, revisions, shortcuts, Markdown and code.
_FAMILIAR = re.compile(
    r"https?://|^arn:|^/(?:[a-z]{3,}|Users)/|^[A-Z]:\\|\.(?:json|png|jpe?g|svg|pdf|html|txt|csv|log|pem|ya?ml|md)\b"
    r"|\d{4}-\d\d-\d\d|==?\d+\.\d+\.|\.\.HEAD|\.{4}|^(?:Cmd|Ctrl|Alt|Shift)\+|\*\*[A-Za-z]{3,}:?\*\*"
    r"|\$\{(?:[A-Z_]{2,}:-|\w+\}.*\$\{)|\[-?\d+:\d+\]|\\n.*\\n|<<'|=<[a-z]+>"
)


class Value(NamedTuple):
    text: str
    start: int
    end: int
    quoted: bool = False

    @property
    def span(self) -> Span:
        return self.start, self.end


def value_at(text: str, start: int) -> Value | None:
    """The string that starts here. Without quotes it runs to a space, or to what is plainly the next part."""
    if quoted := _QUOTED.match(text, start):
        return Value(quoted["value"], *quoted.span("value"), quoted=True)
    bare = _BARE.match(text, start)
    if not bare:
        return None
    start, end = bare.span("value")
    for part in islice(_NEXT_PART.finditer(text, start + 1, end), 3):
        if not part["name"] or _is_field(part["name"], text[max(0, start - 60) : start]):
            end = part.start()
            break
    if closers := _CLOSERS.search(text, max(start + 1, end - 8), end):
        end = closers.start()
    return Value(text[start:end], start, end)


def readability(text: str) -> float:
    """The share of neighbouring characters that could be part of a word: 0.8 in code, and 0.15 in random text."""
    text = text[:80]
    runs = _ALPHANUMERIC.findall(text)
    neighbours = sum(map(len, runs)) - len(runs) + len(_ODD_MARK.findall(text))
    common = sum(pair in _COMMON_PAIRS for word in _WORD.findall(text) for pair in pairwise(word.lower()))
    return common / max(neighbours, len(text) / 2, 1)


def is_placeholder(value: str) -> bool:
    """Whether the value only stands for a secret, or says where one is kept: `$TOKEN`, `<your key>`, `None`, `***`."""
    if not value or _NO_VALUE.fullmatch(value):
        return True
    if _REFERENCE.fullmatch(value):
        return len(value) < 7 or _reads_as_a_name(value)
    return bool(_LOCATION.fullmatch(value)) and readability(value) >= 0.6


def is_code(value: str) -> bool:
    """Whether the value is a word, a variable or an expression. `hunter2!` is none."""
    word = value.rstrip("!?")
    if not _EXPRESSION.fullmatch(value) or (word.isalnum() and not word.isalpha()):
        return False
    return len(value) < 8 or _reads_as_a_name(value)


def is_random(value: str) -> bool:
    """Whether the value looks made by a generator, which names, numbers, dates and versions do not."""
    if len(value) < 8 or " " in value or not value.isascii() or value.lower() == value.upper():
        return False
    has_both_cases = not (value.islower() or value.isupper())
    has_long_run = any(len(run) >= 12 and not run.isalpha() for run in _ALPHANUMERIC.findall(value))
    has_odd_marks = len(value) >= 10 and (_ODD_MARK.search(value) or len(set(value) & set("$<=>([]{};,")) >= 2)
    if not (has_both_cases or has_long_run or has_odd_marks):
        return False
    if readability(value) >= (0.4 if value.isalpha() and len(value) < 12 else 0.6):
        return False
    return not (is_code(value) or is_placeholder(value) or _FAMILIAR.search(value))


def is_password_like(value: str) -> bool:
    """Whether the value is random, or a word with digits as people choose them: `hunter2`, `Summer2024!`."""
    chosen = re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z]{2})[\w!@#$%^&*+?-]{6,64}", value)
    return is_random(value) or bool(chosen and not is_placeholder(value) and not is_code(value))


def is_surely_a_password(value: str) -> bool:
    """Stricter than `is_password_like`, for places that also hold terms such as `sha256`, `OAuth2` or `PROJ-1234`."""
    return is_random(value) or bool(_WORD_AND_NUMBER.fullmatch(value))


def _reads_as_a_name(value: str) -> bool:
    """Abbreviations are hard to read, but random text hardly ever keeps to one case and has no digit."""
    is_uniform = (value.isupper() or value.islower()) and not any(map(str.isdigit, value))
    return readability(value) >= (0.4 if is_uniform else 0.65)


def _is_field(name: str, before: str) -> bool:
    """Whether what follows a `&`, `;` or `,` is the next field, and not more of a password."""
    is_in_a_list = before.endswith("=") and any(mark in before.rpartition(" ")[2] for mark in "?&;,")
    return name.lower() in _COMMON_FIELDS or (len(name) >= (4 if is_in_a_list else 7) and readability(name) >= 0.8)
