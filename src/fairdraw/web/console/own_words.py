"""The words of a form for a message that was written for a file, with its keys, tables and quotes."""

import re
from collections.abc import Iterable, Mapping

from fairdraw.errors import Fault

# What a form calls each key that messages name.
_KEYS = {
    "claim_days": "“Days to claim”",
    "guaranteed_by": "“Guaranteed by draw”",
    "leftover_of": "“Or what is left of”",
    "max_discount": "a largest discount",
    "min_spend": "a minimum spend",
    "pace_stock": "“Stock per period”",
    "stock_per_day": "“Stock per day”",
    "uses_per_user": "“Uses per customer”",
    "valid_days": "“Days from issue”",
    "valid_from": "“Valid from”",
    "wait_minutes": "“Minutes until it is drawn”",
}

# Patterns and their replacements. Where two match at one place, the first wins.
_PHRASES: Mapping[str, str] = {
    r"needs at least one entry; add a \[\[prizes\]\] table": "there are none; add a prize or a drawing",
    r"needs at least one entry; add a \[\[drawings\.prizes\]\] table": "there are none; add a prize",
    r'add odds such as "10%", moments = .*': 'write odds such as "10%", or choose another way under “Won by”',
    r"add ends at the top of the file": "fill in “Ends”",
    r'add pace = "hour" or "day"': "choose one",
    r"add \[\[code_sets\]\] with id = .*": "add it under Code sets",
    r'write "en" or "zh", or add \[play.*': 'write "en" or "zh", or add that language under Texts',
    r'write an emoji, or "data:.*': "type an emoji, or choose a file",
    r"its pictures have \d+ characters in all; .*": "the pictures are too large together; remove one",
    r'write "random", or a list of 1 to (\d+) instants .*': r"list 1 to \1 times, such as 2027-03-01 14:30",
    r'"secret" keeps a list that the prize has; .*': "has no list under this id; list its times again",
    r'the alphabet is "digits"; choose "alphanumeric"': "the codes are made of digits; choose “Letters and digits”",
    # An end that was typed as a date would be quoted as the midnight after it.
    r"^\d.* is not after (starts|opens), .*;": r"is not after “\1”;",
    r"^\d.* is not after valid_from, .*;": "is not after “Valid from”;",
    r"write (\d) to 10{15}": r"write \1 or more",
    r"add rehearsal = true": "make one under “Rehearse or copy”",
    r"already has (?:owner_only|check_digit) = \d": "already has this the other way",
    r"stands in place of amount": "cannot go with an amount off",
    r"and amount needs": "and an amount off needs",
    r"must be a string of 1 to": "must have up to",
    r"write digits only": "write one such as 5000",
    r", with no sign, currency or thousands separator": ", with no sign or currency",
    r"leave (?:the key|it|this) out": "leave it empty",
    r"leave out its dates, timezone,": "empty its dates, time zone,",
    r"make the file agree": "make this form agree",
    r"write that in the file": "write that here",
    r"; (?:worth|metadata) = \{\} removes it": "; remove it on the set's own page",
    r'keep "?per_(draw|player)"?': r"keep one ticket for each \1",
    r"such as \w+ = ": "such as ",
    r"with odds = ": "with odds of ",
    r"write (?:closes|ends) = ": "write ",
    r"write opens, with": "fill in “Opens”, with",
    r"move it, or add closes": "move it, or fill in “Closes”",
    r"add one of them": "fill in one of them",
    r"\b(after|with|than|later|earlier|set|outside|and) (starts|ends|opens)\b(?! later)": r"\1 “\2”",
    r"(?<=\d{4}-\d\d-\d\d)T(\d\d:\d\d)(?::00(?!\.))?": r" \1",
    r"(?<=\w) = ": " set to ",
}
_PATTERNS = {re.compile(phrase): words for phrase, words in _PHRASES.items()}
_QUOTED = r'"[^"]*"'  # what the user wrote, which stays
_ROW = re.compile(r"(?:\w+\[\d+\]\.)?(\w+)s\[(\d+)\]")
_KEY = re.compile(rf"\b({'|'.join(_KEYS)})\b( = )?")
_ANY = re.compile("|".join([_ROW.pattern, _KEY.pattern, *_PHRASES, _QUOTED]))


def in_own_words(faults: Iterable[Fault]) -> list[Fault]:
    return [Fault(field, own_words(message)) for field, message in faults]


def own_words(message: str) -> str:
    return _ANY.sub(_reworded, message)


def _reworded(found: re.Match[str]) -> str:
    message, start = found.string, found.start()
    if row := _ROW.match(message, start):
        return f"{row[1].replace('_', ' ')} {int(row[2]) + 1}"  # people count from 1
    if key := _KEY.match(message, start):
        return _KEYS[key[1]] + (" set to " if key[2] else "")
    for pattern, words in _PATTERNS.items():
        if phrase := pattern.match(message, start):
            return re.sub(r"“\w", lambda label: label[0].upper(), phrase.expand(words))
    return found[0]
