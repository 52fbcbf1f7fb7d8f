"""ID3 and APE tags, which programs put before or after audio of any format."""

from fastfeat import _core
from fastfeat.io.audio.window import ByteWindow

TAG_MARKS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICSBEGIN")


def after_tags(window: ByteWindow, offset: int) -> int:
    """The first offset from this one at which no whole tag starts."""
    return _core.after_tags(window, offset)


def without_last_tags(window: ByteWindow) -> ByteWindow:
    return window.part(0, _core.before_last_tags(window))


def remainder(window: ByteWindow, offset: int) -> ByteWindow:
    """What follows the audio that ends at `offset`. It is empty if that is only tags or zeros."""
    rest = without_last_tags(window.part(after_tags(window, offset)))
    is_blank = not any(block.strip(b"\0") for block in rest.blocks())
    return rest.part(0, 0) if is_blank else rest
