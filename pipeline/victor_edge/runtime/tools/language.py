"""Whether a request is in English, the one language that the retriever knows."""

import re
from collections.abc import Callable

from victor_edge.decisions.tool_selection import FILLERS

# Words that other languages use as often do not count.
_ENGLISH = FILLERS - {"a", "an", "also", "d", "do", "he", "i", "in", "is", "m", "me", "no", "on", "re", "s", "t", "was"}
_COMMON_ELSEWHERE = """aus auf bitte das dem der des ein eine einen ich im ist mein meine mir mit nicht und von wie zu
au avec ce dans du est et il je la le les mes moi mon pas peux pour quel quelle qui sur un une
como con cual de del el en es favor las los mi mis para por que una y da dos em meu minha na um uma
che della di gli mio per sono een het ik mijn naar voor att det och til og jak jest nie na proszę
bir bu ve ile ada dan dari ini ke saya tolong untuk yang cho cua toi hai karo kya mera mujhe"""
_FOREIGN = frozenset(_COMMON_ELSEWHERE.split())
# Chinese, Japanese and Thai have no spaces, so two characters count as a word.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]{1,2}|[^\W\d_\u0e00-\u0e7f\u3040-\u9fff]+")
_QUOTED = re.compile(r"""`[^`]*`|"[^"]*"|“[^”]*”|(?<!\w)'[^']*'(?!\w)""")
_PATH_OR_ADDRESS = re.compile(r"(?<![!-~])[!-~]*[a-zA-Z0-9][._/@][a-zA-Z0-9][!-~]*")


def is_english(text: str, is_known: Callable[[str], bool]) -> bool:
    """`is_known` says whether a word is in the retriever's vocabulary."""
    words = _WORD.findall(_PATH_OR_ADDRESS.sub(" ", _QUOTED.sub(" ", text))) or _WORD.findall(text)
    # A capital marks a name, except on the first word.
    words = [word.lower() for place, word in enumerate(words) if place == 0 or not word[0].isupper()]
    english = sum(word in _ENGLISH for word in words)
    foreign = sum(word in _FOREIGN or not word.isascii() for word in words)
    if english or foreign:
        return english >= foreign
    unknown = sum(not is_known(word) for word in words)
    return len(words) < 2 or unknown <= len(words) * 2 / 3
