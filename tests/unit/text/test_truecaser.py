"""Lossless truecasing."""

from morphnmt.text.truecaser import Truecaser


def test_first_word_gets_its_most_frequent_casing():
    truecaser = Truecaser().fit(Truecaser.count(["Hier ist der Hund", "Hund und hund und Hund"]))
    assert truecaser.encode("„@ Der Hund") == "„@ der Hund"
    assert truecaser.encode("Hund der") == "Hund der"
    assert truecaser.encode("Hier ist") == "Hier ist"
    assert truecaser.encode("der Hund") == "#keep der Hund"


def test_turkish_initials_keep_their_dots():
    truecaser = Truecaser(dotless_i=True).fit(Truecaser.count(["Bu ilk ılık gün"]))
    for line, encoded in [("İlk gün", "ilk gün"), ("Ilık gün", "ılık gün"), ("Ilk", "Ilk")]:
        assert truecaser.encode(line) == encoded
        assert truecaser.decode(encoded) == line
    assert Truecaser().decode("ich") == "Ich"
