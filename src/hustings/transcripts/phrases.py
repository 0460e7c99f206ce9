"""The English phrases by which a sentence asks, is a courtesy, or manages the floor.

Each pattern is tried on a bounded stretch of a sentence, so the work is linear in the length of the text.
"""

import re

from hustings.transcripts.names import HONORIFICS, TITLES, vocabulary
from hustings.transcripts.turns import CLOSERS, DASHES, is_cut_off, words

QUESTION_MARKS = ("?", "？", "؟")
WH = "what|why|how|when|where|who|whom|whose|which"
AUXILIARY = (
    r"(?:do|does|did|is|are|was|were|will|would|can|could|should|shall|have|has|had|may|might)(?:n't)?|won't|can't"
)
_SUBJECT = "you|he|she|they|we|it|there|that|this|the|your|his|her|my|those|these|any"
_TELL = "tell|give|talk|explain|comment|describe|say|confirm|clarify|speak|address|elaborate"
_LONGEST = 400


def _any_of(*patterns: str, then: str = "") -> re.Pattern[str]:
    return re.compile(f"(?:{'|'.join(patterns)}){then}")


_FILLERS = vocabulary(
    "and but so well now then okay ok also just yes yeah um uh oh first firstly second secondly third finally lastly "
    "sir ma'am please quickly again"
)
_REQUEST = _any_of(
    r"(?:tell|walk|take|talk) (?:us|me)\b|talk (?:to (?:us|me)|about|a (?:little|bit))",
    r"give (?:us|me) (?:a sense|an? \w+ o[fn]|your)|help (?:us|me) understand",
    r"(?:explain|describe|clarify|elaborate|respond to|comment on)\b",
    r"(?:your|any) (?:response|reaction|comment|thoughts?|rebuttal|updates?)(?: to| on| there|\W*$)",
    # Parliament's tabled questions.
    r"to ask (?:the|her|his)\b",
    r"if (?:he|she|they) will (?:make|list|take|bring|meet|publish|hold|visit|\w+ (?:a|an|the|his|her))\b",
)
_INDIRECT = _any_of(
    r", any (?:updates?|comments?|reaction|response)\b",
    r"\b(?:i|we)(?:'m| am| was| were)? (?:\w+ )?(?:wonder(?:ing|ed)?|curious),?"
    rf"(?: [\w.,'—-]+){{0,6}}? (?:if|whether|about|as to|{WH})\b",
    r"\bi(?:'d| would)? (?:\w+ )?(?:like|want|wanted|love) to "
    rf"(?:know|hear (?:your|what|how)|get your|ask (?:you )?(?:if|whether|for your|{WH}))\b",
    r"\b(?:my|the) (?:\w+ )?question (?:(?:to|for) you )?is,? (?!this|about|for|on\b|to\b|from)\w",
    r"(?:was|am|'m) hoping (?:that )?you (?:could|can|would)",
    rf"\b(?:(?:can|could|would|will) you (?:please |just |also )?|if you could (?:\w+ )?)(?:{_TELL})\b",
    r"\b(?:may|can) i ask (?:my|the|him|her|you) ",
)
_INVERTED = _any_of(
    rf"(?:(?:{WH})(?: \w+){{0,3}}? )?(?!(?:had|have|do) (?:the|it|that|this|your|my)\b)(?:{AUXILIARY}) (?:{_SUBJECT})",
    rf"(?:what|how)(?:'s| about) (?:{_SUBJECT})",
    r"what (?:recent |further )?(?:steps|assessment|discussions|plans|progress|estimate|representations|support)",
    then=r"\b",
)
_QUESTION_WITHIN = re.compile(rf"\b(?:{WH}|(?:{AUXILIARY}) (?:{_SUBJECT}))\b")
_COURTESY = _any_of(
    r"how (?:are|'re) (?:you|things)|how (?:are )?you doing|how(?:'s| is) it going",
    r"(?:can|could) (?:you|everyone) (?:all )?(?:hear|see) me|am i (?:on|audible|next)|is (?:this|it) (?:on|working)",
    r"(?:can|could|may|might) i(?: (?:just|please|also|quickly))*(?: (?:have|ask|get|do|try|take)(?: you)?)?"
    r"(?: (?:a|an|one|another|two|more|quick|last|brief|second|follow|up|questions?|on|that|finish|continue))*",
    r"(?:just )?(?:one|a) (?:more|quick|last|follow up)(?: (?:one|question|follow up))?",
    r"(?:excuse|pardon)(?: me)?|(?:i'm )?sorry|me|hello|hi|if i (?:may|could|can)",
    r"you know(?: what)?|guess what|all right|alright|right|okay|ok|yes|yeah|no|huh",
    r"(?:are there )?any (?:other|more|further) questions|who(?:'s| is) next|any(?:one|body) else",
    then=r"(?: (?:today|now|sir|ma'am|madam|mr|president|minister|secretary|please|okay))*",
)
_GREETING = re.compile(
    r"(?:may|can) i (?:\w+ )?(?:join|wish|thank|congratulate|welcome|begin by|start by|associate|pay tribute|echo)\b"
)
_TRAILER = re.compile(r"(?:coming up|up next|still (?:ahead|to come)|when we (?:come back|return)|after the break)[,:]")
_PERMISSION = re.compile(
    r"(?:can|could|may) i\b[\w ,-]{0,24}?\b"
    r"(?:follow(?: up)? on|ask (?:you )?(?:about|a|one|two)|turn to|go back to|get a clarification)\b"
)
_NOT_HEARD = _any_of(
    r"\b(?:didn't|did not|couldn't|could not) (?:quite )?(?:get|catch|hear)\b",
    r"\bwhat was (?:the|your) (?:\w+ )?(?:question|part|one)",
    r"\b(?:say|ask) (?:that|it) again|\b(?:you|please) repeat\b|\bwhat do you mean\b",
)
_PASSES_ON = re.compile(
    r"\b(?:take (?:that|this)|let \w+ (?:\w+ )?(?:answer|speak|take)|defer to|(?:turn|hand) (?:it |that |over )+to)\b"
)
_THANKS = re.compile(r"thanks?\b|good (?:morning|afternoon|evening|to (?:see|be))|welcome\b|hello\b|hi\b|i appreciate")
_FLOOR = _any_of(
    r"^order(?:\W*$|[.!,])|\btime (?:has |is )expired|\byour time is up|without objection|\byields? back",
    r"\bis (?:now )?recogni[sz]ed(?: for|\W*$)|\b(?:i|chair)(?: will| now)* recogni[sz]es? (?:mr|ms|dr|the gentle)",
    r"(?:^|, |please |you (?:may|can) )go (?:right )?ahead(?:,? please|, \w+)?\W*$",
    r"^(?:\w+ ){0,4}(?:next|last|final|first) question(?:s?\W*$|,? please| (?:will )?(?:comes?|goe?s?|is) (?:from|to))",
    r"\b(?:we'll|let's) (?:now |next )?go (?:next )?to (?!the |war|a )|^i (?:now )?call (?!it|that|this|on)",
    r"\byou have (?:\w+ ){1,4}(?:minutes?|seconds)\W*$|\btime for (?:one|two|a (?:few|couple)) more",
    r"\byour line is (?:now )?open|\bunmute\b|\bover to you\b|\bfloor is yours|\bmay (?:answer|respond)\W*$",
    r"^any (?:other|more|further) questions|^(?:who's|who is) next|^any(?:one|body) else\?|\broll call\b",
    r"^(?:you|yes),? (?:there|in the (?:back|front|middle))|^you, (?:sir|ma'am)\W*$",
)
_ACKNOWLEDGEMENTS = vocabulary(
    "yes yeah yep right okay ok sure mm hmm mhm hm uh huh um all i see of course please go ahead on well so oh sir"
)
_ASKING_WORDS = vocabulary(f"{WH.replace('|', ' ')} really ever never correct true meaning because any anything not")


def opening(sentence: str) -> str:
    """The sentence in lower case, from after any filler words and form of address."""
    parts = sentence[:_LONGEST].replace("’", "'").lstrip(f"{DASHES} .").split()
    skipped = 0
    for position, part in enumerate(parts[:8]):
        word = part.lower().strip(",.:")
        addressed = all(one[0].isupper() for one in parts[skipped : position + 1]) and part.endswith(",")
        if (position == skipped and (word in _FILLERS or not word.strip(DASHES))) or (
            addressed and word not in _ASKING_WORDS
        ):
            skipped = position + 1
    return " ".join(parts[skipped:] or parts).lower()


def has_question_mark(sentence: str) -> bool:
    return sentence.rstrip(CLOSERS + "!").endswith(QUESTION_MARKS) or sentence.startswith("¿")


def requests(sentence: str) -> bool:
    """Whether a sentence asks for something without being worded as a question."""
    start = opening(sentence)
    return bool(_REQUEST.match(start) or _INDIRECT.search(start))


def is_worded_as_question(sentence: str) -> bool:
    return bool(_INVERTED.match(opening(sentence)))


def is_courtesy(sentence: str) -> bool:
    """It has the form of a question, and seeks no answer of substance."""
    start = opening(sentence)
    greets = _GREETING.match(start) and not re.search(rf"\bask\b|, (?:and )?(?:{AUXILIARY}) ", start)
    return bool(greets or _TRAILER.match(start) or _COURTESY.fullmatch(" ".join(words(start))))


def seeks_leave(sentence: str) -> bool:
    """As in "Can I follow up on the budget?", which is the question only if no other comes."""
    start = opening(sentence)
    return bool(_PERMISSION.match(start)) and not re.search(rf"\b(?:if|whether|{WH})\b|[:—]", start)


def asks_to_repeat(reply: str) -> bool:
    return len(reply) < 120 and bool(_NOT_HEARD.search(reply.lower().replace("’", "'")))


def passes_on(reply: str) -> bool:
    """Whether a reply only leaves the question to someone else."""
    brief = len(reply) < 120
    return brief and bool(
        has_question_mark(reply) or is_cut_off(reply) or manages_floor(reply) or _PASSES_ON.search(reply.lower())
    )


def is_thanks(sentence: str) -> bool:
    return len(sentence) < 120 and bool(_THANKS.match(opening(sentence))) and not has_question_mark(sentence)


def manages_floor(sentence: str) -> bool:
    """But "My last question is to the Minister: will she resign?" asks."""
    start = opening(sentence)
    if len(sentence) >= _LONGEST or not (found := _FLOOR.search(start)):
        return False
    return not (has_question_mark(sentence) and _QUESTION_WITHIN.search(start.replace(found[0], "")))


def only_names(sentence: str) -> bool:
    """As when someone is called on, or called to."""
    parts = words(opening(sentence)) if len(sentence) < 60 else []
    if not parts or len(parts) > 4 or _ASKING_WORDS.intersection(parts) or re.match(rf"(?:{AUXILIARY})$", parts[0]):
        return False
    titled = (
        parts[0] in TITLES - {"the", "first", "under", "general"} and sum(part not in TITLES for part in parts) <= 1
    )
    return titled or parts[0] in HONORIFICS or all(part[0].isupper() for part in words(sentence)[-len(parts) :])


def only_acknowledges(text: str) -> bool:
    return len(text) < 40 and _ACKNOWLEDGEMENTS.issuperset(words(text.lower()))


def names_a_topic(text: str) -> bool:
    """As in "And North Korea?", but not "Mr. President?"."""
    parts = words(text.lower()) if has_question_mark(text) and only_names(text) else []
    return len(parts) > 1 and TITLES.isdisjoint(parts) and not is_courtesy(text) and parts[0] not in ("yes", "yeah")
