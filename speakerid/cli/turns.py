"""How turns are written."""


def who(speaker: str | None) -> str:
    """A speaker's name, or the word for a stranger."""
    return "(unknown)" if speaker is None else speaker


def clock(seconds: float, digits: int = 1) -> str:
    """Seconds as 1:05.3, or as 2:01:05.3 from an hour up."""
    minutes, rest = divmod(round(seconds, digits), 60)
    hours, minutes = divmod(int(minutes), 60)
    tail = f"{rest:0{digits + 3 if digits else 2}.{digits}f}"
    return f"{hours}:{minutes:02}:{tail}" if hours else f"{minutes}:{tail}"
