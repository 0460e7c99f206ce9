"""One short conversation, in the layouts that people bring."""

import docx
import pytest
from printing import write_pdf

import hustings

Q1, A1 = "Will the bridge reopen in May?", "No. It will reopen in June, once the tests are done."
Q2, A2 = "Who will pay for the repairs?", "I am not going to discuss that today."
SAID = {"q1": Q1, "a1": A1, "q2": Q2, "a2": A2}


def cues(*texts, srt=False):
    mark = "," if srt else "."
    blocks = [f"{n}\n00:00:{n:02}{mark}000 --> 00:00:{n + 1:02}{mark}000\n{text}\n" for n, text in enumerate(texts, 1)]
    return ("" if srt else "WEBVTT\n\n") + "\n".join(blocks)


def each_turn(template, asker="Alpha Asker", answerer="Beta Answerer"):
    turns = [(asker, Q1), (answerer, A1), (asker, Q2), (answerer, A2)]
    return "".join(template.format(name=name, text=text, n=n) for n, (name, text) in enumerate(turns, 1))


NAMED = ("Alpha Asker", "Beta Answerer")
LAYOUTS = {
    "white house.txt": (
        "1:05 P.M. EDT\n\nMS. BETA:  Hello, everyone.  I have a few things.\n\nDaily Paper: “A good day.”\n\n"
        "Q    {q1}\n\nMS. BETA:  {a1}  (Laughter.)\n\nGo ahead.\n\nQ    {q2}\n\nMS. BETA:  {a2}\n\n1:40 P.M. EDT\n",
        ("Q", "MS. BETA"),
    ),
    "state department.txt": (
        "MR BETA: Good afternoon.\nQUESTION: {q1}\nMR BETA: {a1}\nQUESTION: {q2}\nMR BETA: {a2}\n"
        "(The briefing was concluded at 2:10 p.m.)\n# # #\nTags Bureau of Bridges.",
        ("Q", "MR BETA"),
    ),
    "presidency project.txt": (
        "The President. Good morning.\nBridge Repairs\nQ. {q1}\nThe President. {a1}\nFunding for Roads and Bridges\n"
        "Q. {q2}\nThe President. {a2}\nNOTE: The news conference began at 11 a.m. in the East Room.\n",
        ("Q", "The President"),
    ),
    "presidency project.html": (
        "<html><head><title>Q: no</title><script>var a = 'Q: no?';</script></head><body><nav>Home: here</nav><main>"
        "<p><i>Q. </i>{q1}</p><p><i>The President.</i> {a1} [<i>Laughter</i>]</p><p><i>Roads and Bridges</i></p>"
        "<p><i>Q.</i> {q2}</p><p><i>The President</i>. {a2}</p></main><div>Our other sites.</div></body></html>",
        ("Q", "The President"),
    ),
    "q and a.txt": ("Q: {q1}\nA: {a1}\nQ: {q2}\nA: {a2}\n", ("Q", "A")),
    "numbered.txt": ("Question 1: {q1}\nAnswer: {a1}\nQuestion 2: {q2}\nAnswer: {a2}\n", ("Q", "A")),
    "deposition.txt": (
        " 1   Q    {q1}\n 2   A    No. It will reopen in June,\n 3   once the tests are done.\n 4\n"
        " 5   Q    {q2}\n 6   A    {a2}\n",
        ("Q", "A"),
    ),
    "hansard colon.txt": (
        "Q1. [900001] Alpha Asker (Northtown) (Lab): {q1}\nThe Minister for Roads (Beta Answerer): {a1}\n"
        "Several hon. Members rose—\nMr Speaker: I call the Member for Northtown.\nAlpha Asker: {q2}\n"
        "3 May 2011 : Column 12\nBeta Answerer: {a2}\n",
        NAMED,
    ),
    "hansard page.txt": (
        "Bridges\n\nAlpha Asker\n(Northtown) (Lab)\nShare\nQ1. {q1} (900001)\n\nThe Minister for Roads\n"
        "(Beta Answerer)\nShare\n{a1}\n\nMr Speaker\nOrder. The House must be heard.\n\nAlpha Asker\n{q2}\n\n"
        "Column 12\nBeta Answerer\n{a2}\n",
        NAMED,
    ),
    "hansard.html": (
        each_turn(
            "<div class='item'><a href='/m'><div>{name}</div><div>(Northtown) (Lab)</div></a><button>Share</button>"
            "<span class='sr-only'>Share this specific contribution</span><div><p>{text}</p></div></div>"
        ),
        NAMED,
    ),
    "hearing.txt": (
        "    The Chairman. The gentleman is recognized for 5 minutes.\n    Mr. Alpha. Thank you,\nMr. Chairman. {q1}\n"
        "    Ms. Beta. {a1}\n\n[[Page 12]]\n\n    Mr. Alpha. {q2}\n    Ms. Beta. {a2}\n"
        "    The Chairman. The gentleman's time has expired.\n    [Whereupon, at 11 a.m., the hearing was adjourned.]",
        ("Mr. Alpha", "Ms. Beta"),
    ),
    "record.txt": (each_turn("{name}. {text}\n", "Senator McALPHA", "Mr. BETA"), ("Senator McALPHA", "Mr. BETA")),
    "broadcast.txt": (
        "Aired May 1 - 09:00 ET\n[09:00:10] ALPHA ASKER, ANCHOR: Listen to this.\n(BEGIN VIDEO CLIP)\n"
        "GAMMA OTHER, MAYOR: Is anyone in charge?\nUNIDENTIFIED MALE: Nobody.\n(END VIDEO CLIP)\nASKER: {q1}\n"
        "SEN. BETA ANSWERER (D-XX): {a1}\n(CROSSTALK)\n[09:05:00]\nASKER: {q2}\nANSWERER: {a2}\n(COMMERCIAL BREAK)\n",
        ("ALPHA ASKER", "SEN. BETA ANSWERER"),
    ),
    "radio.txt": (
        "ALPHA ASKER, HOST:\n\n{q1}\n\nBETA ANSWERER: {a1}\n\n(SOUNDBITE OF MUSIC)\n\nASKER: {q2}\n\nANSWERER: {a2}\n\n"
        "Copyright © 2020 The Station. All rights reserved.",
        ("ALPHA ASKER", "BETA ANSWERER"),
    ),
    "initials.txt": (
        "ALPHA ASKER: {q1}\nBETA ANSWERER: {a1}\nAA: {q2}\nBA: {a2}\n",
        ("ALPHA ASKER", "BETA ANSWERER"),
    ),
    "office.txt": (
        "JOURNALIST: {q1}\nBETA ANSWERER, PRIME MINISTER: {a1}\nJOURNALIST: {q2}\nPRIME MINISTER: {a2}\n"
        "STAFF: Thanks.\nENDS",
        ("JOURNALIST", "BETA ANSWERER"),
    ),
    "commons.txt": (
        each_turn("{name} (Northtown, Lib.): {text}\nSome hon. members: Oh, oh!\n", "Hon. Alpha", "Right Hon. Beta"),
        ("Hon. Alpha", "Right Hon. Beta"),
    ),
    "one line.txt": (each_turn("{name}: {text} ", "HOST", "THE MINISTER"), ("HOST", "THE MINISTER")),
    "lower case.txt": (each_turn("{name}: {text}\n", "interviewer", "minister"), ("interviewer", "minister")),
    "accents.txt": (each_turn("{name}: {text}\n", "ÉLAN ÇA", "Öre de Ñu"), ("ÉLAN ÇA", "Öre de Ñu")),
    "rev.txt": (each_turn("{name} (00:0{n}):\n{text}\n\n"), NAMED),
    "old rev.txt": (each_turn("{name}: (00:0{n})\n{text}\n\n"), NAMED),
    "otter.txt": (
        each_turn("{name}  0:0{n}  \n{text}\n\n", "Speaker 1", "Speaker 2") + "Transcribed by a service\n",
        ("Speaker 1", "Speaker 2"),
    ),
    "zoom.txt": (each_turn("[{name}] 10:00:0{n}\n{text}\n\n"), NAMED),
    "teams.txt": (each_turn("0:0:{n}.0 --> 0:0:{n}.900\n{name}\n{text}\n"), NAMED),
    "stamped.txt": (each_turn("[00:00:0{n}] {name}: {text}\n"), NAMED),
    "diarised.txt": (each_turn("[{name}]: {text}\n", "SPEAKER_00", "SPEAKER_01"), ("SPEAKER_00", "SPEAKER_01")),
    "dashes.txt": (each_turn("{name} – {text}\n"), NAMED),
    "tabs.txt": (each_turn("{name}\t{text}\n"), NAMED),
    "own line.txt": (each_turn("{name}\n{text}\n\n", "REPORTER", "THE MINISTER"), ("REPORTER", "THE MINISTER")),
    "crlf.txt": ("\ufeff" + each_turn("{name}:\xa0{text}\r\n"), NAMED),
    "bold.md": ("---\ntitle: A talk\n---\n# A Talk\n\n" + each_turn("**{name}:** {text}\n\n"), NAMED),
    "bold stop.md": (each_turn("**{name}.** {text}\n\n"), NAMED),
    "list.md": (each_turn("- __{name}__ [00:0{n}](https://example.org): {text}\n"), NAMED),
    "headings.md": (each_turn("### {name}\n\n{text}\n\n"), NAMED),
    "magazine.md": ("An interview.\n\n**{q1}**\n\n{a1}\n\n**{q2}**\n\n{a2}\n", ("Q", "A")),
    "cells.html": ("<table>" + each_turn("<tr><td>{name}</td><td>{text}</td></tr>") + "</table>", NAMED),
    "line by line.html": (
        "<pre>" + each_turn("    {name}. {text}\n", "Mr. Alpha", "Ms. Beta"),
        ("Mr. Alpha", "Ms. Beta"),
    ),
    "breaks.html": (each_turn("<b>{name}</b>:&nbsp;{text}<br>"), NAMED),
    "voices.vtt": (
        cues(
            "<v Alpha Asker>{q1}</v>",
            "<v.loud Beta Answerer>No. It will reopen in June,",
            "<v Beta Answerer>once the <i>tests</i> are done.",
            "<v Alpha Asker>{q2}</v>\n<v Beta Answerer>{a2}</v>",
        ),
        NAMED,
    ),
    "zoom.vtt": (cues(*each_turn("{name}: {text}\n").splitlines()), NAMED),
    "rolling.vtt": (
        cues(
            "&gt;&gt; Will the bridge",
            "&gt;&gt; Will the bridge\nreopen<00:00:02.500><c> in May?</c>",
            "reopen in May?",
            "reopen in May?\n&gt;&gt; {a1}",
            "&gt;&gt; {a1}\n&gt;&gt; {q2} &gt;&gt; {a2}",
        ),
        (None, None),
    ),
    "spaces.srt": (cues(*each_turn("{name}: {text}\n").splitlines(), srt=True).replace("\n", "  \n"), NAMED),
    "unclosed.html": (
        '<?xml version="1.0" encoding="utf-8"?>' + "<font>" * 3000 + each_turn("<p>{name}: {text}"),
        NAMED,
    ),
    "named.srt": (cues(*each_turn("{name}:\n{text}|").split("|")[:-1], srt=True), NAMED),
    "dashes.srt": (
        cues("- {q1}\n- No. It will reopen in June,", "once the tests are done.", "- {q2}\n- {a2}", srt=True),
        (None, None),
    ),
    "turns.csv": ("Title\n\nTime;Speaker;Text\n" + each_turn("{n};{name};{text}\n"), NAMED),
    "turns.jsonl": (
        each_turn('{{"speaker": "{name}", "text": "{text}"}}\n').replace("{", "{{").replace("}", "}}"),
        NAMED,
    ),
    "debates.xml": (
        "<publicwhip>" + each_turn('<speech speakername="{name}"><p>{text}</p></speech>') + "</publicwhip>",
        NAMED,
    ),
}


def found(path):
    return hustings.exchanges(path).select("exchange", "asker", "speaker", "question", "answer").rows()


def expected(asker, answerer):
    return [(1, asker, answerer, Q1, A1), (2, asker, answerer, Q2, A2)]


@pytest.mark.parametrize("name", LAYOUTS)
def test_layout(name, tmp_path):
    text, speakers = LAYOUTS[name]
    (tmp_path / name).write_bytes(text.format(**SAID).encode())
    assert found(tmp_path / name) == expected(*speakers)


@pytest.mark.parametrize("layout", ["bold", "teams", "table"])
def test_word_document(layout, tmp_path):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "DRAFT: Not for release"
    document.add_heading("Press Conference")
    table = document.add_table(0, 2)
    for number, line in enumerate(each_turn("{name}|{text}\n").splitlines()):
        name, text = line.split("|")
        if layout == "table":
            cells = table.add_row().cells
            cells[0].text, cells[1].text = name, text
            continue
        paragraph = document.add_paragraph()
        for part in (name[:3], name[3:]):
            paragraph.add_run(part).bold = True
        paragraph.add_run(f"   0:0{number}\n{text}" if layout == "teams" else f" {text}")
    document.save(tmp_path / "talk.docx")
    assert found(tmp_path / "talk.docx") == expected(*NAMED)


@pytest.mark.parametrize("numbered", [False, True])
def test_pdf_loses_headers_footers_line_numbers_and_hyphenation(numbered, tmp_path):
    bodies = [
        [f"REPORTER: {Q1}", "THE MINISTER: No. It will re-", "open in June, once the"],
        ["tests are done.", "REPORTER: Who will pay for the re-", "pairs?"],
        ["THE MINISTER: I am not going", "to discuss that", "today."],
    ]
    pages = [
        [
            "Roads Department: Press Conference",
            *(f"{n} {line}" if numbered else line for n, line in enumerate(body, 1)),
            "Check against delivery.",
            str(page),
        ]
        for page, body in enumerate(bodies, 1)
    ]
    assert found(write_pdf(tmp_path / "talk.pdf", pages)) == expected("REPORTER", "THE MINISTER")


def test_captions_in_capitals_have_no_false_names():
    text = cues(
        ">> IS THE BRIDGE SAFE?", ">> IT IS SAFE.", "WE TESTED IT. WE WILL", "TEST IT AGAIN.", "TRAINS WILL RUN. SOON."
    )
    assert hustings.exchanges(text).select("speaker", "answer").rows() == [
        (None, "IT IS SAFE. WE TESTED IT. WE WILL TEST IT AGAIN. TRAINS WILL RUN. SOON.")
    ]


def test_a_real_hyphen_at_a_line_end_stays():
    rows = hustings.exchanges(
        "Q: Is the cease-fire holding?\nA: The cease-\nfire is a long-\nterm commit-\nment and a commitment."
    )
    assert rows["answer"][0] == "The cease-fire is a long-term commitment and a commitment."


def test_a_header_that_counts_pages_goes_without_page_breaks():
    filler = "and the work goes on through the summer\n" * 9
    text = "Q: Is it done?\nA: No,\n" + "".join(f"{filler}Roads Briefing {page}\n" for page in (2, 3, 4)) + "too."
    assert hustings.exchanges(text)["answer"][0] == " ".join(["No,", *(filler * 3).split(), "too."])


@pytest.mark.parametrize(
    "line",
    [
        "First: we fix the bridge.",
        "The point is this: we fix the bridge.",
        "Daily Paper: “They fixed the bridge.”",
        "A bridge is being fixed.",
        "Q and A comes later.",
        "Mr. Gamma. He fixed the bridge.",
        "NATO. That is who fixed it.",
        "10:30 is when we start.",
        "Roads: we will fix them.",
    ],
)
@pytest.mark.parametrize("speakers", [("REPORTER", "THE MINISTER"), NAMED])
def test_speech_that_looks_like_a_label_stays_speech(line, speakers):
    text = each_turn("{name}: {text}\n", *speakers).replace(A1, f"{A1}\n{line}")
    assert hustings.exchanges(text)["answer"].to_list() == [f"{A1} {line}", A2]


def test_theyworkforyou_s_entities_are_read(tmp_path):
    (tmp_path / "debates.xml").write_text(
        '<!DOCTYPE publicwhip [<!ENTITY pound "&#163;">]><publicwhip><!-- a note -->'
        f'<speech speakername="Alpha Asker"><p>{Q2}</p></speech>'
        '<speech speakername="Beta Answerer"><p>We have &pound;5 for it.</p></speech></publicwhip>'
    )
    assert hustings.exchanges(tmp_path / "debates.xml")["answer"].to_list() == ["We have £5 for it."]


@pytest.mark.parametrize("kind", ["txt", "md", "html"])
def test_the_stars_of_a_censored_word_stay(kind):
    gap = "<p>" if kind == "html" else "\n\n"
    rows = hustings.exchanges(f"**Q:** Did you say f**k?{gap}**A:** I said f*** and s**t.\n", input_format=kind)
    assert rows.select("question", "answer").rows() == [("Did you say f**k?", "I said f*** and s**t.")]


def test_the_word_end_on_a_caption_s_own_line_is_speech():
    text = cues(">> WHEN WILL IT STOP?", ">> THE WORK WILL", "END.", "BUT NOT IN MAY.")
    assert hustings.exchanges(text)["answer"].to_list() == ["THE WORK WILL END. BUT NOT IN MAY."]


def test_a_cue_that_cannot_be_read_is_not_lost_in_silence():
    text = cues(f"HOST: {Q1}", "GUEST: Yes.", "But not all of it.").replace("00:00:03.000 -->", "00:00:03,000 -->")
    with pytest.raises(hustings.HustingsError, match="speech would be lost: 1"):
        hustings.exchanges(text)


def test_a_word_text_box_is_read_once_and_deleted_text_never(tmp_path):
    document = docx.Document()
    document.add_paragraph(f"Q: {Q1}")
    box = "<w:txbxContent><w:p><w:r><w:t>In June.</w:t></w:r></w:p></w:txbxContent>"
    paragraph = docx.oxml.parse_xml(
        f'<w:p {docx.oxml.ns.nsdecls("w", "a")} xmlns:mc="urn:mc"><w:r><w:t>A: No.</w:t></w:r>'
        "<w:del><w:r><w:t>Yes.</w:t></w:r></w:del><w:r><a:p/><mc:AlternateContent>"
        f"<mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback></mc:AlternateContent></w:r></w:p>"
    )
    document.element.body.insert(1, paragraph)
    document.save(tmp_path / "talk.docx")
    assert hustings.exchanges(tmp_path / "talk.docx")["answer"].to_list() == ["No. In June."]
