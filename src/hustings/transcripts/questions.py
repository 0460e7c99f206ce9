"""Finding the sub-questions of a turn by rule. Each is a stretch of the asker's own words."""

import re

from sentencex import segment

from hustings.transcripts import phrases
from hustings.transcripts.phrases import AUXILIARY, WH
from hustings.transcripts.turns import is_cut_off, words

MOST_SUB_QUESTIONS = 25
"""Each row repeats the turn and the answer, so beyond this the rest stay together."""

_NEW_QUESTION = re.compile(
    rf"[,;—] ?(?=and,? (?:also,? |if so,? |second(?:ly)?,? )?"
    rf"(?:(?:{WH})\b|(?:{AUXILIARY}) (?:you|he|she|they|there|it|that|the)\b))"
)
_INITIAL = re.compile(r"\b[A-Z]\. ?$")
_RUN_ON = re.compile(r"(?<=[?？؟])\s+|(?<=[a-z][?.])(?=[A-Z][a-z ])")
_SAME_QUESTION = re.compile(
    r"\W*(?:or|in other words|i mean|meaning|that is|like|such as|because|why or why not|yes or no)\b", re.IGNORECASE
)
_LEANS_ON = re.compile(
    r"\b(?:that|this|it|so|those|them|correct|right|true|why|agree|respon(?:d|se)|reaction|comment|thoughts)"
    r"(?:,[\w. ]+)?\W*$",
    re.IGNORECASE,
)
_FRAGMENT_WORDS = 3
_LEANING_WORDS = 11


def sentences(text: str) -> list[str]:
    # The segmenter cuts "anti-U.S." in two, and a quotation that never closes can hide a question's end from it.
    whole: list[list[str]] = []
    for part in segment("en", text):
        if whole and _INITIAL.search(whole[-1][-1][-4:]) and (part[:1].islower() or part[1:2] == "."):
            whole[-1].append(part)
        else:
            whole.append([part])
    parts = (one for part in map("".join, whole) for one in (_RUN_ON.split(part) if "?" in part else [part]))
    return [stripped for part in parts if (stripped := part.strip())]


def asks(sentence: str) -> bool:
    """Whether a sentence seeks an answer, going by its question mark or by an outright request."""
    marked = phrases.has_question_mark(sentence)
    if not marked and not phrases.requests(sentence):
        return False
    return not (phrases.manages_floor(sentence) or phrases.is_courtesy(sentence) or phrases.only_names(sentence))


def asking(parts: list[str]) -> list[bool]:
    """Which of a turn's sentences ask. The doubtful ones count only where there is nothing plainer."""
    plain = [asks(part) for part in parts]
    if not any(plain):
        return [_lacks_only_its_mark(part) for part in parts]
    sure = [one and not _is_doubtful(part) for one, part in zip(plain, parts, strict=True)]
    return sure if any(sure) else plain


def _lacks_only_its_mark(sentence: str) -> bool:
    worded = phrases.is_worded_as_question(sentence) and len(words(sentence)) > _FRAGMENT_WORDS
    unpunctuated = sentence[-1].isalnum() and re.match(rf"(?:{WH}) (?!i |we )", phrases.opening(sentence))
    return bool(worded or unpunctuated) and not phrases.is_courtesy(sentence) and not phrases.manages_floor(sentence)


def _is_doubtful(sentence: str) -> bool:
    quoted = sentence.endswith(('?"', "?”", "?''")) and not phrases.is_worded_as_question(sentence)
    return quoted or is_cut_off(sentence) or phrases.seeks_leave(sentence)


def sub_questions(turn: str) -> list[str]:
    """Empty if the turn asks nothing."""
    parts = sentences(turn)
    found: list[list[str]] = []
    flags = asking(parts)
    for index, part in enumerate(parts):
        if not flags[index] or (index and part == parts[index - 1]):
            continue
        length = len(words(part))
        if index and flags[index - 1] and (length <= _FRAGMENT_WORDS or _SAME_QUESTION.match(part)):
            found[-1].append(part)
        elif (
            index
            and not flags[index - 1]
            and length <= _LEANING_WORDS
            and _LEANS_ON.search(part)
            and _is_premise(parts[index - 1])
        ):
            found.append([parts[index - 1], part])
        else:
            found += [[clause] for clause in _clauses(part)]
    return capped([" ".join(question) for question in found])


def capped(questions: list[str]) -> list[str]:
    """Each question once, and no more of them than the limit."""
    distinct = list({" ".join(words(question.lower())): question for question in questions}.values())
    rest = distinct[MOST_SUB_QUESTIONS - 1 :]
    return distinct[: MOST_SUB_QUESTIONS - 1] + [" ".join(rest)] * bool(rest)


def _clauses(sentence: str) -> list[str]:
    """ "When will it open, and who will pay?" is two questions, if what comes first asks too."""
    clauses = [clause.strip() for clause in _NEW_QUESTION.split(sentence)]
    first = clauses[0]
    first_asks = (
        phrases.is_worded_as_question(first)
        or phrases.requests(first)
        or re.match(rf"(?:{WH})\b", phrases.opening(first))
    )
    if len(clauses) == 1 or not first_asks or any(len(words(clause)) <= _FRAGMENT_WORDS for clause in clauses):
        return [sentence]
    return [f"{clause}?" for clause in clauses[:-1]] + clauses[-1:]


def _is_premise(sentence: str) -> bool:
    return len(words(sentence)) > _FRAGMENT_WORDS and not phrases.is_thanks(sentence)
