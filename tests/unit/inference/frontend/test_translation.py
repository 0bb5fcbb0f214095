"""Real text through the front end, with a model whose translations are known."""

import pytest

from support.frontend import DictionaryModel

NAMES = ["John", "Tom", "Peter", "NASA"]
CASES = {
    "sentences": [
        (
            "A dog sees a cat. A man sees a dog.",
            "Ein Hund ein Katze sieht. Ein Mann ein Hund sieht.",
        ),
        ("A dog sees Mrs. Smith.", "Ein Hund Frau. Smith sieht."),
        ("  A dog runs.\tA cat sleeps. ", "  Ein Hund rennt.\tEin Katze schläft. "),
        ("\ufeffA dog\u2028runs.\r\n", "Ein Hund rennt."),
        ("| A dog sees | A cat |", "| Ein Hund sieht | Ein Katze |"),
        ("A dog\\nruns.", "Ein Hund\\nrennt."),
        ("3.1 A dog", "3.1 Ein Hund"),
        ("1. A dog runs.", "1. Ein Hund rennt."),
        ("- A dog runs", "- Ein Hund rennt"),
    ],
    "case": [
        ("A DOG RUNS ON THE STREET.", "EIN HUND RENNT AUF DAS STRASSE."),
        ("JOHN PLAYS WITH {name}.", "JOHN SPIELT MIT {name}."),
        ("A Big Dog Plays with John at NASA", "Ein groß Hund spielt mit John um NASA"),
        ("A dog is NOT big.", "Ein Hund ist NICHT groß."),
        ("a dog runs", "ein Hund rennt"),
        ("dog", "Hund"),
    ],
    "typography": [
        ("A man says “big dog”.", "Ein Mann sagt „groß Hund“."),
        ('A man says "big dog".', 'Ein Mann sagt "groß Hund".'),
        ("A dog — a cat… runs.", "Ein Hund — ein Katze… rennt."),
        ("John’s dog runs.", "John’s Hund rennt."),
        ("A d\xadog ru\u200bns\u200e.", "Ein Hund rennt."),
        ("A ｄｏｇ\xa0runs.", "Ein Hund rennt."),
    ],
    "spans": [
        ("A dog runs. https://example.org/a_(b)", "Ein Hund rennt. https://example.org/a_(b)"),
        ("A man sees jo@example.org.", "Ein Mann jo@example.org sieht."),
        ("%2$s sees %1$s.", "%2$s %1$s sieht."),
        ("{{name}} plays with {0} dogs.", "{{name}} spielt mit {0} Hunde."),
        ("A dog &amp; a cat and a man", "Ein Hund &amp; ein Katze und ein Mann"),
        ("A man sees a dog 👨‍👩‍👧.", "Ein Mann ein Hund 👨‍👩‍👧 sieht."),
        ("🎉 A dog runs 🎉", "🎉 Ein Hund rennt 🎉"),
        ("A man plays with 北京.", "Ein Mann spielt mit 北京."),
        ("The dose is 50&nbsp;mg.", "Das Dosis ist 50&nbsp;mg."),
        ("The dose is €50.", "Das Dosis ist €50."),
    ],
    "tags": [
        ("A <b>man</b> <i>sees</i> a dog.", "Ein <b>Mann</b> ein Hund <i>sieht</i>."),
        (
            '<p>A man sees <a href="?a&amp;b">a <b>big</b> dog</a>.</p>',
            '<p>Ein Mann <a href="?a&amp;b">ein <b>groß</b> Hund</a> sieht.</p>',
        ),
        ("A <b>dog runs. A cat</b> sleeps.", "Ein <b>Hund rennt. Ein Katze</b> schläft."),
        ("A dog runs. <b>A cat</b> sleeps.", "Ein Hund rennt. <b>Ein Katze</b> schläft."),
        ("A <b>d</b>og runs.", "Ein <b>Hund</b> rennt."),
        ("A <b>dog</b><i>runs</i>.", "Ein <b>Hund</b> <i>rennt</i>."),
        ("<li>A dog</li><li>A cat</li>", "<li>Ein Hund</li><li>Ein Katze</li>"),
        ("A man sees <a>{name}</a>.", "Ein Mann <a>{name}</a> sieht."),
        ("A man sees <code>a big dog</code>.", "Ein Mann <code>a big dog</code> sieht."),
        (
            'A man sees <bpt id="1">&lt;b&gt;</bpt>the dog<ept id="1">&lt;/b&gt;</ept>.',
            'Ein Mann <bpt id="1">&lt;b&gt;</bpt>das Hund<ept id="1">&lt;/b&gt;</ept> sieht.',
        ),
        ('A man sees <x id="1"/>.', 'Ein Mann <x id="1"/> sieht.'),
        (
            "A man sees [the dog](https://example.org/a).",
            "Ein Mann [das Hund](https://example.org/a) sieht.",
        ),
        ("- [x] A dog runs.", "- [x] Ein Hund rennt."),
        ("{% if a %}A dog runs.{% endif %}", "{% if a %}Ein Hund rennt.{% endif %}"),
        ("<![CDATA[A dog runs.]]>", "<![CDATA[Ein Hund rennt.]]>"),
        ('A <a href="{{ f("x") }}" b="a<b">dog</a>', 'Ein <a href="{{ f("x") }}" b="a<b">Hund</a>'),
        ("A man sees &quot;www.a.org/b&quot;.", "Ein Mann &quot;www.a.org/b&quot; sieht."),
        ("A man sees **the dog**.", "Ein Mann **das Hund** sieht."),
        ("A man sees &quot;the dog&quot;.", "Ein Mann &quot;das Hund&quot; sieht."),
        ("John&#39;s dog runs.", "John&#39;s Hund rennt."),
    ],
    "numbers": [
        ("A man with the number 2087 runs.", "Ein Mann mit das Nummer 2087 rennt."),
        ("The dose is 1,000 mg.", "Das Dosis ist 1.000 mg."),
        ("The dose is 1,234.5 mg.", "Das Dosis ist 1.234,5 mg."),
        ("A man sees 120 dogs and 345 dogs.", "Ein Mann 120 Hunde und 345 Hunde sieht."),
        ("A man sees 2 dogs.", "Ein Mann zwei Hunde sieht."),
        ("The version 3.11 runs.", "Das Version 3.11 rennt."),
        ("2.5 mg", "2,5 mg"),
        ("The dose=1,250 is big.", "Das Dosis=1.250 ist groß."),
        ("Dose\t1,000.5", "Dosis\t1.000,5"),
    ],
}


@pytest.mark.parametrize(("line", "expected"), [case for cases in CASES.values() for case in cases])
def test_line_is_translated_and_passes_the_checks(line, expected):
    (hypothesis,) = DictionaryModel().list_hypotheses(line)
    assert (hypothesis.text, hypothesis.flags) == (expected, ())


@pytest.mark.parametrize(
    "line",
    ["", "   ", "* * *", "2024", "OK", "---", "00:00:01,000 --> 00:00:03,500", "<br/>", "{a} 😀"],
)
def test_line_with_nothing_to_translate_is_copied(line):
    model = DictionaryModel()
    assert model.translate(line) == line
    assert model.inputs == []


@pytest.mark.parametrize(
    ("line", "output", "expected", "flags"),
    [
        ("A dog runs at 3 pm.", "Ein Hund rennt um 15 Uhr.", None, ()),
        ("A dog runs at 9.30 pm.", "Ein Hund rennt um 21:30 Uhr.", None, ()),
        ("The dose is 10,000 mg.", "Das Dosis ist 10 000 mg.", None, ()),
        ("The dose is twenty mg.", "Das Dosis ist 20 mg.", None, ()),
        ("A big dog runs.", "Ein 38 Hund rennt.", None, ("changed_number",)),
        ("Green.", "Ein grün grün.", "Ein grün.", ("repetition",)),
        ("A big big dog.", "Ein groß groß Hund.", None, ()),
        ("The dog is the dog.", "Das das Hund ist.", None, ()),
        (
            "A big red dog plays with a big red cat in the park.",
            "Hund.",
            None,
            ("implausible_length",),
        ),
    ],
)
def test_model_output_is_accepted_corrected_or_flagged(line, output, expected, flags):
    (hypothesis,) = DictionaryModel({line: output}).list_hypotheses(line)
    assert (hypothesis.text, hypothesis.flags) == (expected or output, flags)


def test_generated_markup_characters_are_escaped_in_markup():
    model = DictionaryModel({"A dog runs.": "Hund & Katze <rennt."})
    assert model.translate("<p>A dog runs.</p>") == "<p>Hund &amp; Katze &lt;rennt.</p>"


def test_dropped_stand_in_is_inserted_after_its_neighbor():
    outputs = {
        f"A dog plays with {x} in a park.": "Ein Hund spielt mit in ein Park." for x in NAMES
    }
    model = DictionaryModel(outputs)
    assert (
        model.translate("A dog plays with %s in a park.") == "Ein Hund spielt mit %s in ein Park."
    )


def test_conventions_follow_the_target_language():
    assert DictionaryModel(target_language="cs").translate("1,234.5") == "1\xa0234,5"
    assert DictionaryModel(target_language="tr").translate("A DOG SEES") == "EİN HUND SİEHT"
    assert DictionaryModel(target_language="ru").translate("A “dog”") == "Ein «Hund»"
    assert DictionaryModel(target_language="xx").translate("1,234.5") == "1,234.5"


def test_options_turn_off_splitting_and_adaptation():
    model = DictionaryModel()
    assert (
        model.translate("A dog sees. A cat.", split_sentences=False) == "Ein Hund. ein Katze sieht."
    )
    model.translate(" A <b>DOG</b>", adapt_text=False)
    assert model.pipeline.source.from_ids(model.inputs[-1]) == "A <b>DOG</b>"


def test_long_sentence_is_split_between_clauses_and_loses_no_word():
    model = DictionaryModel()
    clause, translation = (
        "a big red dog plays with a cat in the park",
        "groß rot Hund spielt mit ein Katze in das Park",
    )
    actual = model.translate(f"The{clause[1:]}, {clause}, {clause}.")
    assert actual == f"Das {translation}, ein {translation}, ein {translation}."
    assert len(model.inputs) > 1
