"""Showing the user's names as they were typed, in whatever script."""

from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text


def as_typed(*texts: Text) -> None:
    """Make ``$`` only a dollar, and add an installed font for letters that a text's own lacks."""
    for text in texts:
        own = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
        lacking = frozenset(letter for letter in text.get_text() if not _has(own, letter))
        families = [*text.get_fontfamily(), *_families_with(lacking)]
        text.set(parse_math=False, usetex=False, fontfamily=families)


@cache
def _families_with(letters: frozenset[str]) -> list[str]:
    """The family with most of the letters, so that a word looks whole, then any for the rest."""
    if not letters:
        return []
    found: dict[str, set[str]] = {}
    for entry in sorted(font_manager.fontManager.ttflist, key=lambda entry: entry.name):
        # A font of last resort has a box for every letter.
        if entry.name not in found and "lastresort" not in entry.name.replace(" ", "").lower():
            # Matplotlib's list may still name a font that has been removed.
            with suppress(OSError, RuntimeError):
                font = FT2Font(entry.fname)
                found[entry.name] = {letter for letter in letters if _has(font, letter)}
    best = max(found, key=lambda family: len(found[family]))
    return [best, *_families_with(letters - found[best])] if found[best] else []


def _has(font: FT2Font, letter: str) -> bool:
    return font.get_char_index(ord(letter)) != 0
