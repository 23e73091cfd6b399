"""Measures of strings, and stemming."""

from __future__ import annotations


def shared_letters(left: str, right: str) -> float:
    """The Jaccard similarity of the two sets of characters."""
    either = set(left) | set(right)
    return len(set(left) & set(right)) / len(either) if either else 1.0


def word_error_rate(reference: str, hypothesis: str) -> float:
    """The edits of whole words that turn one into the other, for each word of the longer, as in SystemDS."""
    wanted, heard = reference.split(), hypothesis.split()
    edits = list(range(len(heard) + 1))
    for i, word in enumerate(wanted, 1):
        above, edits = edits, [i]
        for j, other in enumerate(heard):
            edits.append(min(above[j] + (word != other), above[j + 1] + 1, edits[j] + 1))
    return edits[-1] / max(len(wanted), len(heard), 1)


def _rules(text: str) -> list[tuple[str, str]]:
    """Endings and what replaces them, the longest ending first."""
    pairs = [(old, new) for old, _, new in (rule.partition(":") for rule in text.split())]
    return sorted(pairs, key=lambda pair: -len(pair[0]))


# Steps 2, 3 and 4 of Porter's algorithm, each with the measure that the stem must exceed.
_STEPS = (
    (
        _rules(
            "ational:ate tional:tion enci:ence anci:ance izer:ize abli:able alli:al entli:ent eli:e "
            "ousli:ous ization:ize ation:ate ator:ate alism:al iveness:ive fulness:ful ousness:ous "
            "aliti:al iviti:ive biliti:ble"
        ),
        0,
    ),
    (_rules("icate:ic ative alize:al iciti:ic ical:ic ful ness"), 0),
    (_rules("al ance ence er ic able ible ant ement ment ent ion ou ism ate iti ous ive ize"), 1),
)


def _form(word: str) -> str:
    """A c for each consonant and a v for each vowel; y is a vowel after a consonant."""
    form = ""
    for letter in word:
        form += "v" if letter in "aeiou" or (letter == "y" and form.endswith("c")) else "c"
    return form


def _measure(stem: str) -> int:
    return _form(stem).count("vc")


def _is_one_short_syllable(stem: str) -> bool:
    return _measure(stem) == 1 and _form(stem).endswith("cvc") and stem[-1] not in "wxy"


def _without_inflection(word: str) -> str:
    if word.endswith(("sses", "ies")):
        word = word[:-2]
    elif not word.endswith("ss"):
        word = word.removesuffix("s")
    if word.endswith("eed"):
        return word[:-1] if _measure(word[:-3]) else word
    stem = word[:-2] if word.endswith("ed") else word.removesuffix("ing")
    if stem == word or "v" not in _form(stem):
        return word
    if stem.endswith(("at", "bl", "iz")) or _is_one_short_syllable(stem):
        return stem + "e"
    is_doubled = stem[-2:] == stem[-1] * 2 and _form(stem)[-1] == "c"
    return stem[:-1] if is_doubled and stem[-1] not in "lsz" else stem


def porter_stem(word: str) -> str:
    """Porter's algorithm of 1980, for a word in lower case."""
    if len(word) < 3:
        return word
    word = _without_inflection(word)
    if word.endswith("y") and "v" in _form(word[:-1]):
        word = word[:-1] + "i"
    for rules, least in _STEPS:
        old, new = next((rule for rule in rules if word.endswith(rule[0])), ("", ""))
        stem = word.removesuffix(old)
        if _measure(stem) > least and (old != "ion" or stem.endswith(("s", "t"))):
            word = stem + new
    if word.endswith("e") and _measure(word[:-1]) and not _is_one_short_syllable(word[:-1]):
        word = word[:-1]
    return word[:-1] if word.endswith("ll") and _measure(word) > 1 else word
