"""Why a call is turned away or cut short."""

# Each reason's HTTP status before the handshake, and its WebSocket close code after it.
CODES = {
    "credentials": (401, 1008),
    "origin": (403, 1008),
    "malformed": (400, 1008),
    "size": (413, 1009),
    "calls": (503, 1013),
    "backlog": (503, 1013),
    "idle": (408, 1008),
    "output": (503, 1011),
    "shutdown": (503, 1001),
}


class Refusal(Exception):
    """The client reads its message, and the metrics count its reason."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.status, self.close_code = CODES[reason]
