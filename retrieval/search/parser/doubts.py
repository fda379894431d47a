"""What a Boolean query may not mean as it was read.

Other products' operators are mostly punctuation or short words, which this grammar would search for as they stand.
So instead of listing them, every sign that a term loses is pointed out.
"""

import re
from collections.abc import Iterator
from itertools import groupby

from retrieval.search.parser.grammar import Syntax
from retrieval.search.parser.words import unquoted

# Words, names, addresses and numbers hold these signs with no meaning of their own.
_HARMLESS = re.compile(
    r"(?<=[\w*?])['’\-‐‑_&](?=[\w*?])|(?<=\d)[.,:/](?=\d)|\w[\w.+'-]*@[\w.-]+\w|(?:\w\.){2,}|(?<=\w)(?:\+\+|#)\Z"
    r"|(?<=s)['’]\Z|\A\w[\w-]*(?:\.[\w-]+)+\Z"
)
_SIGN = re.compile(r"[!-)+-/:->@\[-^`{-~‘’…]")
# In a phrase, punctuation is usually just the sentence's.
_SIGN_IN_A_PHRASE = re.compile(r"(?<=[^\W\d])[!$#](?!\Z)|(?<=[^\W\d])[!$]")
_PROXIMITY = re.compile(r"adj|near|next|same|within|[nw]\d{1,2}", re.IGNORECASE)


def doubts(query: str, syntax: Syntax) -> Iterator[str]:
    """Yield a warning for each."""
    has_operators = bool(re.search(r"(?i)(?<![^\s()])(?:and|or|not|\w*/\d+)(?![^\s()])", query))
    pending = [syntax]
    while pending:
        node = pending.pop()
        # A field's value is an address, a path or a date as often as it is a word.
        pending += reversed([one for one in node.children if node.kind != "field" or one.children])
        if node.kind in ("word", "phrase"):
            yield from _of_term(query, node)
        elif node.kind == "and":
            yield from _of_neighbours(query, node.children, has_operators)


def _of_term(query: str, leaf: Syntax) -> Iterator[str]:
    text, after = unquoted(leaf)[0], query[leaf.position + len(leaf.text) :]
    signs = (
        _SIGN_IN_A_PHRASE.findall(text) if leaf.kind == "phrase" else _SIGN.findall(_HARMLESS.sub("", text))
    )
    if signs:
        words = " ".join(re.findall(r"[\w*?]+", text))
        yield (
            f'{leaf.text} was searched for as "{words}", since {" ".join(dict.fromkeys(signs))} means nothing here. '
            "A field is written title:word, wildcards are * and ?, and proximity is w/5."
        )
    elif leaf.kind == "word" and after.startswith("("):
        yield f"{leaf.text} was searched for as a word. To search in a field, write title:(words)."
    elif text.isdecimal() and query[: leaf.position].endswith("+"):
        yield f"+{text} was searched for as the number {text}. Proximity is written pre/{text}."


def _of_neighbours(query: str, parts: list[Syntax], has_operators: bool) -> Iterator[str]:
    """Look at the terms that stand side by side, with no operator between them."""
    for middle in parts[1:-1]:
        is_alone = not re.search(r"(?i)(?:and|&&)\s*\Z", query[: middle.position][-20:])
        if middle.kind == "word" and is_alone and _PROXIMITY.fullmatch(middle.text):
            yield f"{middle.text} was searched for as a word. Proximity is written w/5, or pre/5 in order."
    words = [word for part in parts for word in _outer_words(part)]
    breaks, run = [], 0
    for before, word in zip([None, *words], words, strict=False):
        run += before is None or not query[before.position + len(before.text) : word.position].isspace()
        breaks.append(run)
    for _, pairs in groupby(zip(breaks, words, strict=True), lambda pair: pair[0]) if has_operators else ():
        if len(together := [word.text for _, word in pairs]) > 1:
            yield (
                f"{' '.join(together)} was read as {' AND '.join(together)}. "
                f'If it is a phrase, write "{" ".join(together)}".'
            )


def _outer_words(node: Syntax) -> list[Syntax]:
    """Return the bare words at the two ends of an operand, which may stand next to another's."""
    if node.kind == "word":
        return [node]
    if node.kind in ("not", "near", "field") and not node.is_bracketed:
        return [word for child in node.children for word in _outer_words(child)]
    return []
