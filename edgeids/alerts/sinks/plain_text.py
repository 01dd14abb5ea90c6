"""Text from packets, such that no chat or mail program makes a mention, link or markup of it."""

import re
from collections.abc import Iterable

LONGEST_NAME = 48
# Numbers, times, and IP and MAC addresses, with the punctuation of a sentence around them.
FIGURE = re.compile(r"\(?([\d.,:%-]*\d%?|[\da-f]*:[\da-f]*:[\da-f:]*)(/\d+)?\)?[,;.:]?", re.ASCII)
PUNCTUATION = "(),;.:"
LOOSE_UNDERSCORE = r"(?<![^\W_])_|_(?![^\W_])"


def _defang(text: str) -> str:
    """As in evil[.]example, the usual way to show a domain that nobody should follow."""
    return re.sub(r"(?<=[\w?-])\.(?=[\w?-])", "[.]", text)


def plain_name(name: str) -> str:
    text = re.sub(rf"[^\w .'\u2019-]|{LOOSE_UNDERSCORE}", "?", " ".join(name.split()))
    return shortened(_defang(text), LONGEST_NAME)


def plain_sentence(sentence: str, names: Iterable[str] = ()) -> str:
    """A sentence of ours, which may quote `names`. A name may be made to look like an address."""
    unsafe = rf"[^\w.,;:()%'\"\u2019-]|:(?!$)|^:|{LOOSE_UNDERSCORE}"
    quoted = {word.strip(PUNCTUATION) for name in names for word in name.replace("`", "").split()}
    return " ".join(
        word
        if FIGURE.fullmatch(word) and word.strip(PUNCTUATION) not in quoted
        else _defang(re.sub(unsafe, "?", word))
        for word in sentence.replace("`", "").split()
    )


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3].rstrip("[.] ") + "..."
