"""The words that the sparse synthetic corpus has in addition to those of `synthetic_lexicon`."""

from morphnmt.corpora.synthetic_lexicon import Gender, Noun, Verb


def _parse_nouns(gender: Gender, table: str) -> list[Noun]:
    """Parses entries of the English singular, and the German singular, plural and genitive."""
    nouns = []
    for english, singular, plural, genitive in map(str.split, table.split(",")):
        english_plural = english + ("es" if english.endswith(("s", "sh", "ch")) else "s")
        nouns.append(Noun(english, english_plural, gender, singular, plural, genitive))
    return nouns


def _parse_past_verbs(table: str) -> list[Verb]:
    """Parses entries of the English past, and the German singular and plural, of transitives."""
    entries = map(str.split, table.split(","))
    return [((past, past), (singular, plural), "accusative") for past, singular, plural in entries]


ANIMATE_NOUNS = _parse_nouns(
    "m",
    """king König Könige Königs, friend Freund Freunde Freundes, guest Gast Gäste Gastes,
    son Sohn Söhne Sohnes, father Vater Väter Vaters, brother Bruder Brüder Bruders,
    baker Bäcker Bäcker Bäckers, hunter Jäger Jäger Jägers, frog Frosch Frösche Frosches,
    swan Schwan Schwäne Schwans, stork Storch Störche Storches, pupil Schüler Schüler Schülers,
    lawyer Anwalt Anwälte Anwalts, singer Sänger Sänger Sängers, bull Stier Stiere Stiers,
    officer Offizier Offiziere Offiziers""",
)
INANIMATE_NOUNS = [
    *_parse_nouns(
        "m",
        """hat Hut Hüte Hutes, basket Korb Körbe Korbes, pot Topf Töpfe Topfes,
        ball Ball Bälle Balles, train Zug Züge Zuges, river Fluss Flüsse Flusses,
        forest Wald Wälder Waldes, mountain Berg Berge Berges, letter Brief Briefe Briefes,
        shoe Schuh Schuhe Schuhs, coat Mantel Mäntel Mantels, apple Apfel Äpfel Apfels,
        ring Ring Ringe Ringes, key Schlüssel Schlüssel Schlüssels, fence Zaun Zäune Zaunes,
        mirror Spiegel Spiegel Spiegels, carpet Teppich Teppiche Teppichs,
        cupboard Schrank Schränke Schrankes, plate Teller Teller Tellers,
        spoon Löffel Löffel Löffels, button Knopf Knöpfe Knopfes, pond Teich Teiche Teiches,
        market Markt Märkte Marktes, suitcase Koffer Koffer Koffers, skirt Rock Röcke Rockes,
        helmet Helm Helme Helms, nail Nagel Nägel Nagels, path Weg Wege Weges""",
    ),
    *_parse_nouns(
        "n",
        """book Buch Bücher Buches, picture Bild Bilder Bildes, ship Schiff Schiffe Schiffes,
        field Feld Felder Feldes, glass Glas Gläser Glases, wheel Rad Räder Rades,
        dress Kleid Kleider Kleides, tent Zelt Zelte Zeltes, rope Seil Seile Seils,
        egg Ei Eier Eies, nest Nest Nester Nestes, barrel Fass Fässer Fasses,
        gate Tor Tore Tores, sword Schwert Schwerter Schwertes, cloth Tuch Tücher Tuches,
        board Brett Bretter Brettes, net Netz Netze Netzes, valley Tal Täler Tales,
        gift Geschenk Geschenke Geschenks, parcel Paket Pakete Pakets""",
    ),
    *_parse_nouns(
        "f",
        """hand Hand Hände Hand, town Stadt Städte Stadt, nut Nuss Nüsse Nuss,
        sausage Wurst Würste Wurst, fruit Frucht Früchte Frucht, bridge Brücke Brücken Brücke,
        flower Blume Blumen Blume, bottle Flasche Flaschen Flasche, clock Uhr Uhren Uhr,
        island Insel Inseln Insel, fork Gabel Gabeln Gabel, candle Kerze Kerzen Kerze""",
    ),
]
ADJECTIVES = [
    (english, german)
    for english, german in map(
        str.split,
        """new neu, red rot, green grün, blue blau, yellow gelb, long lang, short kurz, warm warm,
        cold kalt, wet nass, round rund, hard hart, soft weich, strong stark, weak schwach,
        thick dick, thin dünn, wide breit, narrow schmal, cheap billig""".split(","),
    )
]
VERBS = _parse_past_verbs(
    """saw sah sahen, found fand fanden, painted malte malten, carried trug trugen,
    liked mochte mochten, forgot vergaß vergaßen, took nahm nahmen, threw warf warfen,
    pulled zog zogen, held hielt hielten, lost verlor verloren, stole stahl stahlen,
    bought kaufte kauften, sought suchte suchten, washed wusch wuschen, brought brachte brachten,
    lifted hob hoben, pushed schob schoben, needed brauchte brauchten, showed zeigte zeigten"""
)
