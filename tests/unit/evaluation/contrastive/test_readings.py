import pytest

import morphnmt
from morphnmt.evaluation.contrastive.readings import encode_readings

REFERENCE, VARIANT = "Der Hund sieht den alten Baum.", "Der Hund sieht dem alten Baum."


def test_bpe_variant_has_one_reading(data_dirs):
    target = morphnmt.Pipeline.load(data_dirs["bpe"]).target
    expected = tuple(target.to_ids(REFERENCE)), {tuple(target.to_ids(VARIANT))}
    assert encode_readings(target, [(REFERENCE, VARIANT)]) == [expected]


@pytest.mark.parametrize("start", ["Der", "der"])
def test_lemma_tag_readings_include_one_that_changes_only_the_tag(data_dirs, start):
    target = morphnmt.Pipeline.load(data_dirs["lemma_tag"]).target
    reference, variant = (x.replace("Der", start) for x in (REFERENCE, VARIANT))
    ((reference_ids, readings),) = encode_readings(target, [(reference, variant)])
    assert reference_ids == tuple(target.to_ids(reference))
    assert tuple(target.to_ids(variant)) in readings
    assert set(map(target.from_ids, readings)) == {variant}
    tokens = target.encode(reference, subwords=False)
    for gender in ("Masc", "Neut"):
        changed_tokens = tokens.replace("<+ART><Masc><Acc>", f"<+ART><{gender}><Dat>")
        assert changed_tokens != tokens
        assert tuple(target.subwords.to_ids(changed_tokens)) in readings
