"""The encoding of a file that a person saved."""

import charset_normalizer

ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def encoding_of(data: bytes) -> str | None:
    """Which of ENCODINGS the bytes are in, or None if they are not text."""
    # Tables are not prose, so sample none of it for its language: the byte-order mark and validity decide.
    found = charset_normalizer.from_bytes(
        data, steps=1, chunk_size=1, threshold=100, cp_isolation=ENCODINGS, preemptive_behaviour=False
    ).best()
    return found.encoding if found else None
