"""Finds the protected spans of a line: text that a translation must contain once and unchanged.

Every pattern is bounded or cannot match at overlapping offsets, so scanning takes linear time.
"""

import enum
import html
import itertools
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import regex

SPAN_MARK = "\ufffc"
"""The object replacement character, which stands for one span in masked text."""


class SpanKind(enum.Enum):
    """The role of a span in its sentence."""

    WORD = enum.auto()
    """May be a constituent, such as a placeholder or a URL."""
    CONJUNCTION = enum.auto()
    """An ampersand between two words."""
    POINT = enum.auto()
    """Has a position but no grammatical role, such as an emoji."""
    OPEN = enum.auto()
    CLOSE = enum.auto()
    BREAK = enum.auto()
    """Ends a sentence, such as a tab or a block-level tag."""


@dataclass(eq=False)
class Span:
    """A protected span. Spans compare by identity."""

    text: str
    kind: SpanKind
    matching_span: "Span | None" = None
    """The matching `OPEN` or `CLOSE` span, if the line has it."""


@dataclass(frozen=True)
class MaskedText:
    """Text with one `SPAN_MARK` for each of `spans`."""

    text: str
    spans: list[Span]

    def split(self, offsets: Iterable[int]) -> Iterator["MaskedText"]:
        """Yields the parts between the ascending `offsets`."""
        span_iterator = iter(self.spans)
        for start, end in itertools.pairwise([0, *offsets, len(self.text)]):
            span_count = self.text.count(SPAN_MARK, start, end)
            yield MaskedText(self.text[start:end], [*itertools.islice(span_iterator, span_count)])

    def locate_spans(self) -> Iterator[tuple[int, Span]]:
        """Yields each span with its offset in `text`."""
        offsets = (mark.start() for mark in _SPAN_MARK_PATTERN.finditer(self.text))
        return zip(offsets, self.spans, strict=True)

    def restore_spans(self, get_text: Callable[[Span], str] = lambda span: span.text) -> str:
        """Returns `text` with each mark replaced by `get_text` of its span."""
        span_texts = map(get_text, self.spans)
        return _SPAN_MARK_PATTERN.sub(lambda _: next(span_texts), self.text)


Escapes = dict[int, str]
"""The `str.translate` table that escapes translated text as its source was escaped."""

_SPAN_MARK_PATTERN = regex.compile(SPAN_MARK)
_ATTRIBUTE_VALUE = r""""(?:\{\{[^{}]*+\}\}|[^"])*+"|'[^']*+'|[^\s"'<>]+?(?=/?>|\s)"""
_ATTRIBUTE = rf"[\w:.@-]++(?:\s*+=\s*+(?:{_ATTRIBUTE_VALUE}))?+"
_TAG = regex.compile(
    rf"<(?P<slash>/)?(?P<name>[A-Za-z][\w:.-]*+|\d++)(?:\s++{_ATTRIBUTE})*+\s*+(?P<empty>/)?>"
    r"|<!--(?:(?!<!--).)*?-->|<[!?][A-Za-z][^<>]*+>"
)
_BLOCK_TAGS = frozenset(
    "address article aside blockquote body br button caption dd div dl dt figcaption figure "
    "footer form h1 h2 h3 h4 h5 h6 head header hr html li main nav ol option p pre section seg "
    "source table target tbody td tfoot th thead title tr ul".split()
)
_VOID_TAGS = frozenset(["br", "hr", "img", "input", "link", "meta", "wbr"])
_CODE_TAGS = frozenset("bpt code codeph ept it kbd samp script style sub sup tt var".split())
_CODE_ATTRIBUTE = regex.compile(r"""\btranslate=["']?no\b|\bnotranslate\b|^<ph\s(?:.*\s)?id=""")
_XLIFF_OPENER_BY_CLOSER = {"ept": "bpt", "ex": "bx", "ec": "sc"}

_ENTITY = r"&(?:[A-Za-z][A-Za-z0-9]{1,30}|#[0-9]{1,7}|#[xX][0-9A-Fa-f]{1,6});"
_URL_CHARACTER = r"""(?!&(?!amp;)#?\w{1,30};)[^\s<>"“”«»()\p{Extended_Pictographic}]"""
_URL_TAIL = rf"(?:{_URL_CHARACTER}|\((?:{_URL_CHARACTER})*+\))*(?<![.,;:!?'’…\]*])"
_ADDRESS = (
    rf"(?<![\w.+-])(?:(?:[A-Za-z][\w.+-]*+://|www\.|mailto:)(?=[\w/\[]){_URL_TAIL}"
    r"|[\w.+-]++@[\w-]++(?:\.[\w-]++)++)"
)
_TOP_LEVEL_DOMAINS = "com|org|net|edu|gov|int|io|info|eu|uk|de|at|ch|cz|fi|fr|ru|tr"
_FILE_EXTENSIONS = "csv|docx?|exe|gif|html?|jpe?g|js|json|md|pdf|png|pptx?|py|txt|xlsx?|xml|zip"
_BRACES = r"\{(?![%\\])(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}"  # up to three levels
_PLACEHOLDER = (
    rf"[$%#]?{_BRACES}|<%=[^%]*+%>|`[^`\s][^`]*+`(?!\w)|%[A-Z_][A-Z0-9_]*+%|#\w++#"
    r"|(?<!\d)%(?:\d+\$|\(\w++\))?[-+#0]?\d*+(?:\.\d++)?(?:l{0,2}[diuxX]|[sfc@])"
    r"|(?<!\w)%\d(?![.,]?\d)"
)
_WORD_SPAN = "|".join(
    [
        f"<{_ADDRESS}>|{_ADDRESS}",
        rf"(?<![\w.-])(?:[\w-]++\.)+(?:{_TOP_LEVEL_DOMAINS}|{_FILE_EXTENSIONS})\b(?:/{_URL_TAIL})?",
        rf"(?<![^\s(])(?:[~.]*+/(?=[\w.-]++[/.]\w)|[A-Z]:\\){_URL_TAIL}",
        r"(?<![\w./-])(?:[\w-]++/)++[\w-]++\.[a-z]{1,4}\b",  # a relative path
        rf"(?:(?<!\w)[a-z]++)?(?:{_PLACEHOLDER})(?:[-:/.x]?(?:{_PLACEHOLDER}))*+(?:[a-z]{{1,2}}\b)?",
        r"(?<!\w)(?:[@#]\p{L}\w*+|\$[A-Za-z_]{2}\w*+)",  # @user, #topic, $name
        r"(?<!\w)(?:(?:Ctrl|Alt|Shift|Cmd|Strg)(?:\+\w++)++|\p{Lu}[+#]++(?!\w))",  # Ctrl+C, C++
        r"(?<!\w)_*+[A-Za-z0-9]++(?:(?:_++|\\(?![nrtN])|&amp;)[A-Za-z0-9]++)++_*+",  # user_id
        r"(?<!\w)(?:[A-Za-z0-9]{64,}+|\p{AHex}{8}(?:-\p{AHex}{4}){4}\p{AHex}{8})",  # a hash, a UUID
        r"(?<![\w.,])(?:v\d++(?:\.\d++)++|(?:[12]?\d?\d\.){3}[12]?\d?\d(?![.,]?\d))",  # v1.2, IPv4
        r"(?<!\w|\d[ .,:/-])(?:\+\d|0\d\d|\(\d{3}\))[\d ()/-]{6,20}\d(?![.,]?\d)",  # a phone number
    ]
)
_LINK_END = r"""\]\((?:[^\s()]|\([^\s()]*+\))*+(?: "[^"]*+")?\)"""
_POINT_SPAN = "|".join(
    [
        r"\{[%\\][^{}]*+\}|<%[^%]*+%>|\\[nrtN]",  # template statements and subtitle codes
        rf"!?\[(?=[^\[\]]*+{_LINK_END})|{_LINK_END}|(?<=^\s{{0,16}}[-*] )\[[ xX]\]",  # Markdown
        r"(?<!\S)[:;]-?[()DP](?![^\s.,!?])",  # an emoticon
    ]
)
# These belong to their number or word, even if the model does not know them.
_INNER_SYMBOL = r"(?<=\d)[-–.,/:]\d|(?<![^\s(=])[-−+]\d|(?<=\p{L})`\p{L}"
_EMOJI = (
    r"(?:[\p{Extended_Pictographic}\p{Regional_Indicator}]|[0-9#*]\ufe0f?\u20e3)"
    r"[\p{Extended_Pictographic}\p{Regional_Indicator}\p{Emoji_Modifier}"
    r"\u200d\ufe0e\ufe0f\U000e0020-\U000e007f]*+"
)
_INLINE = regex.compile(
    r"(?P<BREAK>\t++|(?<!\S)\|++(?!\S)|<!\[CDATA\[|\]\]>)"
    rf"|(?P<WORD>{_WORD_SPAN})|(?P<CONJUNCTION>(?<= )&(?:amp;)?(?= ))"
    rf"|(?P<entity>{_ENTITY})|(?P<POINT>{_EMOJI}|{_POINT_SPAN})|(?!{_INNER_SYMBOL})"
    r"(?P<character>(?P<symbol>[^\p{L}\p{M}\p{Nd}\p{Cc}\p{Cf}\s])"
    r"(?:(?![&\[\]({<%])(?P=symbol))*+\p{M}*+)"
    r"|(?P<letters>(?<!\w)[A-Za-z]*+[\p{L}\p{M}]++)"
)
_MAY_HAVE_SPAN = regex.compile(r"""[^A-Za-z0-9 ,.'"-]|\.[a-z]|\d|\w{64}""")
_LINK_STARTS = "[", "!["
_PAIRED_SYMBOLS = frozenset(["*", "**", "***", "_", "__", "~~", "&quot;", "&#34;", "&#x22;"])


def mask_spans(line: str, is_known: Callable[[str], bool]) -> tuple[MaskedText, Escapes]:
    """Replaces the protected spans of `line`. Entities that are part of a word are decoded.

    `is_known` tells whether the model can translate a character or an entity. Other symbols are
    protected, and so is a word with unknown letters.
    """
    if not _MAY_HAVE_SPAN.search(line) and all(map(is_known, ",.'\"-")):
        return MaskedText(line, []), {}
    escapes: Escapes = {}
    items: list[str | Span] = []
    for item in _scan_tags(line):
        items += [item] if isinstance(item, Span) else _scan_text(item, is_known, escapes)
    spans = [item for item in items if isinstance(item, Span)]
    text = "".join(SPAN_MARK if isinstance(item, Span) else item for item in items)
    if _TAG.search(line) or regex.search(_ENTITY, line):
        escapes |= {ord(symbol): html.escape(symbol) for symbol in "&<>" if symbol not in text}
    _pair_symbols(masked := MaskedText(text, spans))
    return masked, escapes


def _scan_tags(line: str) -> Iterator[str | Span]:
    """Yields the tags of `line`, with matching ones paired, and the text between them."""
    tags = list(_TAG.finditer(line))
    closer_indices = _match_tags(tags)
    open_spans: list[tuple[str, Span]] = []
    offset = 0
    for index, tag in enumerate(tags):
        if tag.start() < offset:
            continue
        yield line[offset : tag.start()]
        name, offset = (tag["name"] or "").lower(), tag.end()
        is_empty = bool(tag["empty"]) or name in _VOID_TAGS or not name
        if index in closer_indices and (name in _CODE_TAGS or _CODE_ATTRIBUTE.search(tag[0])):
            offset, is_empty = tags[closer_indices[index]].end(), True
        span = Span(line[tag.start() : offset], SpanKind.POINT)
        is_attached = any(line[max(i, 0) : i + 1].isalnum() for i in (tag.start() - 1, offset))
        if name in _BLOCK_TAGS:
            span.kind = SpanKind.BREAK
        elif tag["slash"] or name in _XLIFF_OPENER_BY_CLOSER:
            span.kind = SpanKind.CLOSE
            if open_spans and open_spans[-1][0] == _XLIFF_OPENER_BY_CLOSER.get(name, name):
                _pair_spans(open_spans.pop()[1], span)
        elif (index in closer_indices and not is_empty) or name in _XLIFF_OPENER_BY_CLOSER.values():
            span.kind = SpanKind.OPEN
            open_spans.append((name, span))
        elif not is_empty and (is_attached or "=" in tag[0]):
            span.kind = SpanKind.OPEN  # closed on a later line
        elif name and not is_attached:
            span.kind = SpanKind.WORD
        yield span
    yield line[offset:]


def _match_tags(tags: list[regex.Match[str]]) -> dict[int, int]:
    """Returns the index of each start tag's end tag."""
    stacks: dict[str, list[int]] = {}
    closer_indices = {}
    for index, tag in enumerate(tags):
        stack = stacks.setdefault((tag["name"] or "").lower(), [])
        if tag["slash"] and stack:
            closer_indices[stack.pop()] = index
        elif not tag["slash"] and not tag["empty"]:
            stack.append(index)
    return closer_indices


def _scan_text(
    text: str, is_known: Callable[[str], bool], escapes: Escapes
) -> Iterator[str | Span]:
    """Yields the spans of tagless `text` and the text between them. Extends `escapes`."""
    offset = 0
    for match in _INLINE.finditer(text):
        item: str | Span = match[0]
        if match["entity"]:
            character = html.unescape(match[0])
            is_in_word = text[max(match.start() - 1, 0) : match.start()].isalpha()
            is_in_word &= text[match.end() : match.end() + 1].isalpha()
            if len(character) == 1 and (
                character.isalpha() or (is_in_word and character in "'’\xad")
            ):
                item = character
                if not character.isascii() or character == "'":
                    escapes[ord(character)] = match[0]
            elif not is_known(match[0]):
                item = Span(match[0], SpanKind.POINT)
        elif match["character"]:
            item = match[0] if is_known(match["symbol"]) else Span(match[0], SpanKind.POINT)
        elif match["letters"]:
            # A rare character of a script without spaces must not protect a whole clause.
            combine = all if regex.match(r"\p{Latin}", match[0]) else any
            if not combine(map(is_known, unicodedata.normalize("NFC", match[0]))):
                item = Span(match[0], SpanKind.WORD)
        elif match[0] != "&" or not is_known("&"):
            item = Span(match[0], SpanKind[match.lastgroup or ""])
        yield from (text[offset : match.start()], item)
        offset = match.end()
    yield text[offset:]


def _pair_symbols(masked: MaskedText) -> None:
    """Pairs Markdown's emphasis and links, and escaped quotation marks, if they nest with tags."""
    stack: list[Span] = []
    for offset, span in masked.locate_spans():
        before, after = masked.text[offset - 1], masked.text[offset + 1 : offset + 2]
        opener = stack[-1].text if stack else ""
        if span.kind is SpanKind.BREAK:
            stack.clear()
        elif span.kind is SpanKind.CLOSE:
            while stack and stack.pop() is not span.matching_span:
                pass
        elif (opener in _LINK_STARTS and span.text.startswith("](")) or (
            opener in _PAIRED_SYMBOLS and span.text == opener and before != " "
        ):
            _pair_spans(stack.pop(), span)
        elif (
            span.kind is SpanKind.OPEN
            or span.text in _LINK_STARTS
            or (span.text in _PAIRED_SYMBOLS and after.strip())
        ):
            stack.append(span)


def _pair_spans(opener: Span, closer: Span) -> None:
    opener.kind, opener.matching_span = SpanKind.OPEN, closer
    closer.kind, closer.matching_span = SpanKind.CLOSE, opener
