"""Keep passwords and tokens out of everything that is shown or stored."""

import re

__all__ = ["redact"]

_USER_INFO = re.compile(r"(?<=://)\S+@")
_SECRET_NAME = r"[\w-]*(?:pass|pwd|token|secret|key|sig|credential)[\w-]*"
_SECRET_QUERY = re.compile(rf"([?&;]{_SECRET_NAME}=)[^&\s'\"]+", re.IGNORECASE)
_HIDDEN = "***"


def redact(text: str) -> str:
    """Hide the credentials of every URL in ``text``."""
    return _SECRET_QUERY.sub(rf"\1{_HIDDEN}", _USER_INFO.sub(f"{_HIDDEN}@", text))
