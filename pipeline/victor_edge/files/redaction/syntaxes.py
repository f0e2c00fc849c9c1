"""Secrets that only their place gives away: in a URL, a header, a command's arguments, SQL or a key file."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from victor_edge.files.redaction.tokens import is_id
from victor_edge.files.redaction.values import (
    QUOTE,
    Span,
    is_code,
    is_password_like,
    is_placeholder,
    is_random,
    is_surely_a_password,
    readability,
    value_at,
)


class _Syntax(NamedTuple):
    cues: list[str]
    """The pattern is tried only on a text that holds one of these, in any case."""
    pattern: re.Pattern[str]
    """Ends where the secret starts, or has it as the group `value`. A group `judged` is the part to test."""
    is_secret: Callable[[str], bool]


def _is_given(value: str) -> bool:
    return not is_placeholder(value)


def _is_no_word(value: str) -> bool:
    return not is_placeholder(value) and not is_code(value)


def _is_no_port(value: str) -> bool:
    """In `localhost:3000/@vite/client` it is a port and a path."""
    return _is_given(value) and not re.fullmatch(r"\d{2,5}[/?][a-z\d/?=&._-]*", value)


def _is_generated(value: str) -> bool:
    """A stricter test than `is_random`, for places that mostly hold other things."""
    is_pattern_or_path = "\\" in value or any(value.count(mark) > 2 for mark in "/%|")
    if value.islower() or value.isupper() or is_pattern_or_path or is_id(value):
        return False
    return readability(value) < 0.45 and is_random(value)


def _syntax(cues: str, pattern: str, is_secret: Callable[[str], bool] = _is_given) -> _Syntax:
    return _Syntax(cues.split("|"), re.compile(pattern, re.A), is_secret)


_OPTIONS = r"\b[^\n|;&]{0,200}?"
_WORD = r"[^\s|;&]{1,100}"
_USER = r"""\\?["']?(?!\+)[\w.@+$-]{0,100}"""
_ARGUMENT = rf"""(?:{QUOTE}[^\n"']{{0,200}}["']|[\w.$]{{1,40}}), ?"""
_HEADER = rf"(?:{QUOTE})?\]?(?:: ?|, | ?= ?| )f?(?:{QUOTE})?"
_MIXED_CASE = r"(?=\S{0,30}[A-Z])(?=\S{0,30}[a-z])(?=\S{10,64}(?:\s|$))"
_PEM_LABEL = r"[A-Z\d ]{0,20}PRIVATE KEY"
_NO_SECRET_VARIABLE = "(?<!_ID=)(?<!SHA=)(?<!HASH=)(?<!FORMAT=)(?<!PATTERN=)"
_SCHEMES = "basic|bearer|token|bot|apikey|key|ssws"
_READS_A_SECRET = r"[^\n|]{0,100}?(?:sudo -S|-stdin|passwd|secret|login|with-token)"

_URLS = [
    _syntax("://", r"""://[^\s/:"']{0,100}+:(?P<value>(?:(?!://|["'],)\S){1,200})@(?=[\w\[$%{<(/])""", _is_no_port),
    _syntax("://", r"://(?P<value>[\w.~%+=-]{16,200}+)(?::[\w-]{0,20})?@", is_random),
    _syntax("@tcp(|@unix(", r"\b\w{1,40}:(?P<value>\S{1,100})@(?:tcp|unix)\("),
    _syntax("sqlplus|:thin:", rf"(?:sqlplus{_OPTIONS}|:thin:)\w{{1,40}}/(?P<value>\S{{1,100}})@"),
    _syntax("/bot", r"/bot(?P<value>\d{6,12}:[\w-]{28,})"),
    _syntax(
        "hook/|hooks/|hooks.slack|infura.io",
        r"(?:[Hh]ooks?|hooks\.slack\.com|infura\.io)/(?:[\w-]{1,40}/){0,4}(?P<value>[\w-]{20,})",
        is_random,
    ),
]
_HEADERS = [
    _syntax(
        "authorization",
        rf"(?i)authorization{_HEADER}(?P<value>(?:{_SCHEMES}) (?P<judged>[^\s\"'`\\]+))",
        _is_no_word,
    ),
    _syntax("bearer ", r"[Bb]earer ", is_password_like),
    _syntax("cookie", rf"(?i)cookie{_HEADER}(?P<value>[\w.-]{{1,80}}=(?P<judged>[^\n\"'\\]{{6,}}))", _is_no_word),
]
_FILES = [
    _syntax("-----begin", rf"(?s)(?P<value>-----BEGIN {_PEM_LABEL}.*?(?:-----END [A-Z\d ]{{10,40}}-----|\Z))"),
    _syntax(":5432:", r":5432:[\w*-]{1,60}:[\w-]{1,60}:"),
]
_SQL = [
    _syntax("identified ", r"(?i)identified (?:with \w{1,40} )?(?:by|as) (?:password )?(?=\\*['\"])"),
    _syntax("identified by ", r"IDENTIFIED BY (?!PASSWORD|RANDOM)"),
    _syntax("password ", rf"(?:PASSWORD|(?:with|encrypted|login) password) (?=N?{QUOTE}\S{{1,200}}?['\"])"),
]
_COMMANDS = [
    _syntax("curl ", rf"curl{_OPTIONS} (?:-[a-zA-Z]{{0,4}}u ?|--user[ =]){_USER}:"),
    _syntax("mysql|mariadb|7z|rar ", rf"(?:mysql\w*|mariadb[\w-]*|7za?|\brar|unrar)(?![:=]){_OPTIONS} -p(?!\s|\d+:\d)"),
    _syntax("sshpass|mongo| login |cqlsh", rf"(?:sshpass|mongo[a-z]*|[a-z] login|cqlsh){_OPTIONS} -p ?(?!\d+[:\s])"),
    _syntax("sqlcmd|bcp |zip |mosquitto|ipmitool", rf"(?:sqlcmd|bcp|zip|mosquitto_[ps]ub|ipmitool){_OPTIONS} -P ?"),
    _syntax("redis-cli|valkey-cli", rf"(?:redis|valkey)-cli{_OPTIONS} -a "),
    _syntax("ldap|-generic-password", rf"(?:ldap[a-z]+|-generic-password){_OPTIONS} -w "),
    _syntax("htpasswd", rf"htpasswd(?: -\w+){{0,3}} -\w*b\w*(?: -\w+){{0,3}}(?: [\w.-]*[./]{_WORD})? {_WORD} "),
    _syntax("ctl add_user|ctl change_password|net user", rf"(?:_user|_password|net user) {_WORD} ", _is_no_word),
    _syntax("ssh-keygen|openssl enc", rf"(?:ssh-keygen|openssl enc){_OPTIONS} -[NPk] ", _is_no_word),
    _syntax("enable secret |community ", r"(?:enable secret|community) (?:\d )?", is_surely_a_password),
    _syntax("http-basic.|alias set ", rf"(?:http-basic\.|alias set \S+ ){_WORD} {_WORD} ", _is_no_word),
    _syntax("signtool", rf"signtool{_OPTIONS} /p "),
    _syntax(" on >", r" on >", is_surely_a_password),
    _syntax("securestring ", r"(?i)-SecureString (?:-String )?(?!-)"),
    _syntax("echo |printf ", rf"(?:echo(?: -n)?|printf(?: '%s')?) (?=\S{{1,200}} ?\| ?{_READS_A_SECRET})"),
]
_FLAGS_OF_ANY_COMMAND = [
    _syntax(
        " -u|-user| -a |--auth ", rf" (?:-[uUa] ?|--(?:(?:proxy-)?user|auth)[ =]){_USER}[:%](?!//)", is_password_like
    ),
    _syntax(" -u|--user", r""" (?:-u ?|--user[ =])\\?["']?(?P<value>[\w-]{16,200}):""", is_random),
    _syntax(" -p| -w | -k | -a | /p", r" (?:-[pPwka] |-p(?=\S{12})|/[pP][: ])", is_random),
    _syntax(" -u|-user| /u:", rf" (?:-[uU] ?|--user\w*[ =]|/u:){_WORD} (?:-[pP] ?|/p:)", is_surely_a_password),
    _syntax(":587 |:465 ", rf":(?:587|465) {_USER}:", is_password_like),
    _syntax("/user:", rf"/(?:user|USER):{_WORD} ", is_password_like),
    _syntax(" -", rf" -(?:[A-Z] |u \w{{1,40}},|-[a-z-]{{2,30}}+(?<!id)(?<!format)[ =]){_MIXED_CASE}", _is_generated),
    _syntax("=", rf"=(?<=[A-Z]{{3}}=){_NO_SECRET_VARIABLE}{_MIXED_CASE}", _is_generated),
]
_BY_POSITION = [
    _syntax(
        "auth(|auth=(|auth = (|authentication(|credential(|credentials(|credentials.|connect(|connection(|login(",
        rf"(?:[Aa]uth|[Cc]redential|[Cc]onnect|[Ll]ogin)[\w.]{{0,12}}(?: ?= ?)?\((?:{_ARGUMENT}){{1,3}}?"
        rf"{QUOTE}(?P<value>(?=[^\s\"']{{0,200}}[\dA-Z])[^\s\"']{{6,200}}?){QUOTE}",
        is_password_like,
    ),
    _syntax(
        "user(|crypt.|hashpw(|wifi.begin(",
        rf"(?:(?:[Uu]ser|WiFi\.begin)\((?:{_ARGUMENT}){{1,2}}|(?:crypt\.\w+|hashpw)\(b?)(?={QUOTE})",
        is_surely_a_password,
    ),
    _syntax("client(", rf"[Cc]lient\((?:{_ARGUMENT}){{0,2}}?(?={QUOTE})", is_random),
    _syntax("client(", rf"[Cc]lient\({_ARGUMENT}(?={QUOTE})", is_random),
    _syntax("root'|root\"|root\\", rf"root{QUOTE}, ?(?={QUOTE})", is_random),
    _syntax(" / ", r"(?:admin|root|[Ll]og ?in\b[^\n/]{1,60}) / ", is_surely_a_password),
]
# Cues are sought in ASCII, where any other letter is a question mark.
_IN_OTHER_LANGUAGES = _syntax(
    "passwort|kennwort|contrase|clave|mot de passe|senha|wachtwoord|has?o|l?senord|?ifre|??",
    r"(?i:passwort|kennwort|contrase[ñn]a|clave|mot de passe|senha|wachtwoord|hasło|lösenord|[Şş]ifre|[Пп]ароль"
    r"|密[码碼钥鑰]|令牌|パスワード|トークン|비밀번호)[^\n]{0,40}?(?<![\w/.-])"
    r"""(?P<value>(?=[!-~]{0,30}(?:\d|[!-~][A-Z]))(?![:=])[!#-&(-\[\]-_a-~]{8,200}(?<![.,;:]))""",
    is_surely_a_password,
)

_SYNTAXES = [_IN_OTHER_LANGUAGES, *_URLS, *_HEADERS, *_FILES, *_SQL, *_COMMANDS, *_FLAGS_OF_ANY_COMMAND, *_BY_POSITION]
CUES = {cue: [other for other in _SYNTAXES if cue in other.cues] for syntax in _SYNTAXES for cue in syntax.cues}


def passed_secrets(text: str, cues: Iterable[str]) -> Iterator[Span]:
    """The secrets that a known syntax carries, given those of `CUES` that the text holds."""
    for syntax in {id(syntax): syntax for cue in cues for syntax in CUES[cue]}.values():
        for match in syntax.pattern.finditer(text):
            if "value" in match.re.groupindex:
                if syntax.is_secret(match.groupdict().get("judged") or match["value"]):
                    yield match.span("value")
            else:
                value = value_at(text, match.end())
                if value and syntax.is_secret(value.text):
                    yield value.span
