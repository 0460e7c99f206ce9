import pytest

from hustings.transcripts.questions import MOST_SUB_QUESTIONS, sub_questions


@pytest.mark.parametrize(
    ("turn", "questions"),
    [
        ("Thanks. Fares rose. Will they fall? And who sets the fares?", ["Will they fall?", "And who sets the fares?"]),
        ("When will it open, and who will pay for it?", ["When will it open?", "and who will pay for it?"]),
        ("Will you stay? Or will you go?", ["Will you stay? Or will you go?"]),
        ("Will you sign the bill? Why not?", ["Will you sign the bill? Why not?"]),
        ("You signed the order in May. Is that right?", ["You signed the order in May. Is that right?"]),
        (
            "I was wondering if fares will rise. Tell us who decides.",
            ["I was wondering if fares will rise.", "Tell us who decides."],
        ),
        ("Can I follow up on the budget? Will taxes rise?", ["Will taxes rise?"]),
        ("May I wish the House a good recess? Will taxes rise?", ["Will taxes rise?"]),
        ("Given anti-U.S. feeling, will Mr. Alpha go?", ["Given anti-U.S. feeling, will Mr. Alpha go?"]),
        ("What steps he is taking to repair roads.", ["What steps he is taking to repair roads."]),
        ("so will you raise taxes next year", ["so will you raise taxes next year"]),
        (
            "¿Subirán los impuestos? ¿Quién pagará el puente nuevo?",
            ["¿Subirán los impuestos?", "¿Quién pagará el puente nuevo?"],
        ),
        ("My last question is to the Mayor: will she go?", ["My last question is to the Mayor: will she go?"]),
        ("Are there any other questions?", []),
        ("Why?", ["Why?"]),
        ("Mr. President?", []),
        ("Thank you. How are you? Can you hear me?", []),
        ("What we need is a bridge.", []),
    ],
)
def test_sub_questions(turn, questions):
    assert sub_questions(turn) == questions


def test_past_the_limit_the_rest_stay_together():
    asked = [f"Will line {number} reopen soon?" for number in range(40)]
    found = sub_questions(" ".join(asked))
    assert len(found) == MOST_SUB_QUESTIONS
    assert " ".join(found) == " ".join(asked)
