import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import hustings
from hustings.transcripts.reading import text_turns

LONG = (
    "We have looked at this closely, and we will set out the whole of our plan for the line "
    "before the summer is over, as we said that we would."
)


def rows(*lines, **options):
    return hustings.exchanges("\n".join(lines), **options).select("asker", "speaker", "question", "answer").rows()


def test_an_answer_is_joined_across_interruptions():
    assert rows(
        "REPORTER: Is it safe?",
        "THE MINISTER: It has been tested with the heaviest --",
        "REPORTER: That's not what the report says.",
        "THE MINISTER: -- train that we have.",
        "MR SPEAKER: Order. Let the Minister be heard.",
        "THE MINISTER: It passed.",
        "REPORTER: Mm-hmm.",
        "THE MINISTER: So it is safe.",
    ) == [
        (
            "REPORTER",
            "THE MINISTER",
            "Is it safe?",
            "It has been tested with the heaviest train that we have. It passed. So it is safe.",
        )
    ]


def test_a_question_is_joined_across_interruptions():
    found = hustings.exchanges(
        "Q: You said in March that —\nA: Yeah.\nQ: — it was safe. Were you wrong?\nA: I —\nQ: Were you wrong?\nA: No."
    )
    assert found.select("context", "question", "answer").rows() == [
        ("You said in March that it was safe. Were you wrong? Were you wrong?", "Were you wrong?", "No.")
    ]


def test_an_answer_that_a_new_question_cuts_off_stays_with_its_own():
    assert rows(
        "Q: What did it cost?", "A: We sent our engineers to--", "Q: Was it more than a million?", "A: Yes."
    ) == [
        ("Q", "A", "What did it cost?", "We sent our engineers to--"),
        ("Q", "A", "Was it more than a million?", "Yes."),
    ]


def test_banter_is_no_exchange_and_no_part_of_an_answer():
    assert rows(
        "Q: How are you, sir?", "A: Fine.", "Q: Is it safe?", "A: It is.", "Q: Nice tie.", "A: It was a gift.",
        "Q: Can I have a follow-up?", "A: Sure.", "Q: Thank you, Minister.", "A: Thank you all.",
    ) == [("Q", "A", "Is it safe?", "It is.")]  # fmt: skip


def test_a_request_to_repeat_one_part_is_not_the_answer_to_all():
    assert rows(
        "Q: Is it safe to use? Who pays for the work?",
        "A: I didn't catch the second part.",
        "Q: Who pays.",
        "A: Yes, and we do.",
    ) == [
        ("Q", "A", "Is it safe to use?", "Yes, and we do."),
        ("Q", "A", "Who pays for the work?", "Yes, and we do."),
    ]


def test_a_request_for_clarification_is_an_answer_and_the_restatement_a_question():
    assert rows(
        "HOST: Is it sound?",
        "GUEST: What do you mean?",
        "HOST: The bridge, whether it will hold.",
        f"GUEST: {LONG}",
        "HOST: Who built it?",
        f"GUEST: {LONG}",
    )[:2] == [
        ("HOST", "GUEST", "Is it sound?", "What do you mean?"),
        ("HOST", "GUEST", "The bridge, whether it will hold.", LONG),
    ]


def test_a_moderator_who_hands_over_asks_nothing():
    assert rows(
        "MODERATOR: Our next question comes from the Daily Paper. Alpha?",
        "Alpha Asker: Is it safe?",
        "MODERATOR: Minister?",
        f"The Minister: {LONG}",
        "MODERATOR: Thank you. Any other questions?",
        "The Minister: Thanks, all.",
    ) == [("Alpha Asker", "The Minister", "Is it safe?", LONG)]


def test_in_a_debate_the_moderator_asks_and_a_rebuttal_is_no_answer():
    assert rows(
        "MODERATOR: Governor, will you raise taxes? You have two minutes.",
        f"GOVERNOR ALPHA: No. {LONG}",
        f"SENATOR BETA: {LONG} Why should anyone believe you?",
        f"GOVERNOR ALPHA: That is false. {LONG}",
        "MODERATOR: Senator, would you close the line?",
        f"SENATOR BETA: Never. {LONG}",
        "MODERATOR: Governor, your response.",
        f"GOVERNOR ALPHA: Nor would I. {LONG}",
    ) == [
        ("MODERATOR", "GOVERNOR ALPHA", "Governor, will you raise taxes?", f"No. {LONG}"),
        ("MODERATOR", "SENATOR BETA", "Senator, would you close the line?", f"Never. {LONG}"),
        ("MODERATOR", "GOVERNOR ALPHA", "Governor, your response.", f"Nor would I. {LONG}"),
    ]


def test_each_sub_question_goes_to_the_speaker_it_addresses():
    assert rows(
        "Q. Mr. President, will you sign? And, Prime Minister, will you pay for the bridge?",
        f"Prime Minister Beta. We will pay. {LONG}",
        f"The President. I will sign. {LONG}",
    ) == [
        ("Q", "The President", "Mr. President, will you sign?", f"I will sign. {LONG}"),
        ("Q", "Prime Minister Beta", "And, Prime Minister, will you pay for the bridge?", f"We will pay. {LONG}"),
    ]


def test_questions_that_are_taken_together_share_their_answer():
    assert rows("Alpha Asker: Is it safe?", "Gamma Asker: Who pays for it?", f"The Minister: {LONG}") == [
        ("Alpha Asker", "The Minister", "Is it safe?", LONG),
        ("Gamma Asker", "The Minister", "Who pays for it?", LONG),
    ]


@pytest.mark.parametrize(
    ("first", "speaker"), [("No.", "THE MINISTER"), ("I'll let the Engineer take that.", "THE ENGINEER")]
)
def test_the_first_to_take_up_a_question_answers_it(first, speaker):
    assert rows("Q: Is it safe?", f"THE MINISTER: {first}", f"THE ENGINEER: {LONG}")[0][1] == speaker


def test_a_spokesperson_who_calls_on_people_still_answers():
    assert rows("MR. BETA: Who has the first one today?", "QUESTIONER: On fares, any update.", f"MR. BETA: {LONG}") == [
        ("QUESTIONER", "MR. BETA", "On fares, any update.", LONG)
    ]


def test_a_hosts_trailer_is_no_question():
    assert rows(
        "HOST: Coming up, will the storm hit? But now, Minister, welcome.",
        "GUEST: Good to be here.",
        "HOST: Is it safe?",
        "GUEST: It is.",
    ) == [("HOST", "GUEST", "Is it safe?", "It is.")]


def test_an_answerers_rhetorical_questions_do_not_make_them_an_asker():
    found = rows(
        "HOST: Is it safe?",
        f"GUEST: Is anything safe? {LONG} Who knows?",
        "HOST: Will you resign?",
        f"GUEST: {LONG} Why would I?",
    )
    assert [row[:3] for row in found] == [("HOST", "GUEST", "Is it safe?"), ("HOST", "GUEST", "Will you resign?")]


def test_a_challenge_that_the_transcript_calls_a_question_is_one():
    challenge = "Your own inspectors say that the bridge was unsafe for a year before you closed it."
    assert rows(f"Q: Thank you. {challenge}", f"A: {LONG}") == [("Q", "A", challenge, LONG)]


def test_two_people_with_one_surname_stay_two():
    found = rows("Ms. Alpha: Is it safe?", "Mr. Alpha: It is.", "Gamma Alpha: Who built it?", "Mr. Alpha: We did.")
    assert [row[:2] for row in found] == [("Ms. Alpha", "Mr. Alpha"), ("Gamma Alpha", "Mr. Alpha")]


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ("It is. (Laughter.) Truly [applause] it is.", "It is. Truly it is."),
        ("It cost 3 [million] (or so) in all.", "It cost 3 [million] (or so) in all."),
        ("It is. (A phone rings.) It is.", "It is. It is."),
        ("Yes, sir.", "Yes, sir."),
        ("We will go ahead.", "We will go ahead."),
        ("It is safe for all. Next question.", "It is safe for all."),
        ("It is. Alpha [Alpha Asker, Daily Paper].", "It is."),
    ],
)
def test_what_an_answer_keeps(said, kept):
    assert rows("Q: Is it safe?", f"A: {said}")[0][3] == kept


PHRASE = st.lists(
    st.sampled_from(["bridge", "tax", "école", "40", "plan,", "it's", "roads"]), min_size=4, max_size=40
).map(" ".join)
LABELS = ["{}: ", "**{}:** ", "[00:01:02] {}: ", "{} (01:02):\n", "{}  1:02\n", "{}.  ", "{}\n"]


@given(
    st.lists(st.tuples(PHRASE, PHRASE), min_size=2, max_size=8),
    st.sampled_from(LABELS),
    st.integers(30, 200),
    st.sampled_from(["\n", "\n\n", "\r\n"]),
)
def test_any_conversation_is_read_back_in_any_layout(phrases, label, width, gap):
    pairs = [(f"Will the {question} stay?", f"The {answer} will stay.") for question, answer in phrases]
    turns = [turn for pair in pairs for turn in zip(("ALPHA ASKER", "BETA ANSWERER"), pair, strict=True)]
    text = gap.join(label.format(name) + re.sub(rf"(.{{{width}}}\S*) ", "\\1\n", speech) for name, speech in turns)
    assert rows(text) == [("ALPHA ASKER", "BETA ANSWERER", *pair) for pair in pairs]


DEBRIS = st.sampled_from(
    [
        *"\n\n\n\f ()[]:.?-—\t1",
        "Q",
        "A",
        "**",
        ">>",
        "THE MINISTER",
        "Mr. ",
        "is it",
        "0:01",
        "<b>",
        "Page 1",
        "é-",
        "\xad",
        "\nQ: ",
        "\nA: ",
    ]
)


@given(st.lists(DEBRIS, max_size=120).map("".join), st.sampled_from(["txt", "md", "html"]))
def test_debris_gives_whole_rows_or_a_message(text, kind):
    try:
        found = hustings.exchanges(f"{text}\n", input_format=kind)
    except hustings.HustingsError as error:
        assert "No exchanges" in str(error)
    else:
        assert all(question and answer for question, answer in found.select("question", "answer").rows())


@pytest.mark.parametrize("piece", ["(", "[a", "A", "A ", "A. ", "1:", " ", "-", "**", "a?", ", and who ", "i wonder "])
def test_one_very_long_line_is_read_whole(piece):
    """A pattern that backtracked would not finish on these."""
    text = f"Q: Is it {piece * 20_000} safe?\nA: It is {piece * 20_000} safe."
    assert [turn.speaker for turn in text_turns(text, "long")] == ["Q", "A"]
    assert rows(text)[-1][3].endswith("safe.")
