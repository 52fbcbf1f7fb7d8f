"""Entries of a wav.scp that Kaldi's own programs can read: 16-bit WAV, or a command for it."""

import shlex

from fastfeat.corpus.records import Packed

_PCM = b"\1\0"
_SIXTEEN_BITS = b"\x10\0"


def _start_of(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(36)
    except (OSError, ValueError):
        return b""


def _is_plain_wav(start: bytes) -> bool:
    is_wav = start[:4] == b"RIFF" and start[8:16] == b"WAVEfmt "
    return is_wav and start[20:22] == _PCM and start[34:36] == _SIXTEEN_BITS


def _is_16_bit_flac(start: bytes) -> bool:
    bits = (int.from_bytes(start[20:22], "big") >> 4 & 31) + 1  # RFC 9639, section 8.2.
    return start[:4] == b"fLaC" and bits == 16


def kaldi_entry(audio: str | Packed) -> str:
    """A command that the user wrote is left as it is."""
    if isinstance(audio, Packed):
        audio = audio.entry
    elif audio.endswith("|") or _is_plain_wav(start := _start_of(audio)):
        return audio
    elif _is_16_bit_flac(start):
        return f"flac -c -d -s {shlex.quote('./' + audio if audio[0] == '-' else audio)} |"
    return f"fastfeat wav-copy --print-args=false -- {shlex.quote(audio)} - |"
