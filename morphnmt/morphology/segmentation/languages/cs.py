"""Czech: the suffixes of Dolamic and Savoy (2009), without their palatalization of the stem."""

from morphnmt.morphology.segmentation.rules import LanguageRules, SuffixStep, chain_steps

_CASE = SuffixStep("""
    a á e é ě i í o u ů y ý
    ám at em ém es ím mi os ou ům us ým
    ách ama ami ata aty ech ého emi ěmi ému ete ěte eti ěti ich ích iho ího ími imu ímu
    ové ovi ých ými
    atům ětem atech
""")
_POSSESSIVE = SuffixStep("in ov ův", min_stem_length=4)
_COMPARATIVE = SuffixStep("ejš ějš")
_DIMINUTIVE = SuffixStep("""
    k ek ék ik ík
    ačk áčk ank ánk átk ečk éčk enk énk ičk íčk ink ínk očk onk učk unk ušk
    aček áček anek ánek eček éček enek ének iček íček inek ínek oček onek uček unek oušek
""")
_AUGMENTATIVE = SuffixStep("ák isk izn ajzn")
_DERIVATIONAL = SuffixStep("""
    c č k l n t
    ač áč an án ář as čk čn dl ec en ěn éř ic in ín íř it iv nk ob oň ot ov tk tv ul vk yn
    árn ctv čan ěnk ián írn isk ist išt itb kář kyn néř ník och ost oun ouš out ovn stv ušk
    ásek enic inec itel loun nost ovec ovík ovin ovtv štin teln
    ionář ovisk ovišt ovník ovstv obinec
""")

RULES = LanguageRules(
    light=chain_steps(_CASE, _POSSESSIVE),
    aggressive=chain_steps(
        _CASE, _POSSESSIVE, _COMPARATIVE, _DIMINUTIVE, _AUGMENTATIVE, _DERIVATIONAL
    ),
)
