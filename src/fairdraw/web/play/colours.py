"""The colours of the player's page: the campaign's or the defaults, each with an ink that is readable on it."""

import math

from fairdraw.rules.play import Play

BACKGROUND = "#2b1655"
ACCENT = "#ffc53d"
SEGMENTS = {
    "wheel": ("#d6246e", "#ff9f45", "#0b7f86", "#ffdd6b", "#6741d9", "#8fdc7a"),
    "grid": ("#ffffff",),  # plain cells let the light stand out
}


def theme(play: Play) -> str:
    """The CSS variables that the style sheets use."""
    page = play.background or BACKGROUND
    accent = play.accent or ACCENT
    return f":root {{ --page: {page}; --on-page: {ink_on(page)}; --accent: {accent}; --on-accent: {ink_on(accent)}; }}"


def slot_colours(play: Play) -> list[tuple[str, str]]:
    """The fill and the ink that slices or cells take in turn."""
    return [(colour, ink_on(colour)) for colour in play.segments or SEGMENTS[play.game]]


def ink_on(colour: str) -> str:
    """Black or white, whichever has more contrast: by WCAG's measure, never under 4.5 to 1."""
    red, green, blue = (_linear(byte / 255) for byte in bytes.fromhex(colour[1:]))
    return "#000000" if 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.179 else "#ffffff"


def _linear(channel: float) -> float:
    """Undo sRGB's gamma."""
    if channel <= 0.04045:
        return channel / 12.92
    return math.pow((channel + 0.055) / 1.055, 2.4)
