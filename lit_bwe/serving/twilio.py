"""Twilio Media Streams: JSON messages with base64 µ-law at 8 kHz, for one or both sides of a call."""

import base64
from typing import Any

from lit_bwe.audio import NARROW_RATE
from lit_bwe.serving.call import Call
from lit_bwe.serving.refusals import Refusal
from lit_bwe.serving.server import Client

FORMAT = {"encoding": "audio/x-mulaw", "sampleRate": NARROW_RATE, "channels": 1}
TRACKS = ("inbound", "outbound")


class MediaStream:
    """Twilio plays back only 8 kHz, so it gets no reply."""

    def __init__(self, client: Client, start: Any, rate: int | None) -> None:
        if not isinstance(start, dict) or not isinstance(form := start.get("mediaFormat", FORMAT), dict):
            raise Refusal("malformed", "Twilio's start event needs a `start` object")
        if FORMAT | form != form | FORMAT:
            raise Refusal("malformed", "Twilio's audio must be mono audio/x-mulaw at 8000 Hz")
        if not client.server.record and not client.server.forward:
            raise Refusal("output", "Twilio takes back only 8 kHz, so the server needs --forward or --record")
        self._client, self._start, self._rate = client, start, rate
        self._tracks: dict[str, Call] = {}

    async def feed(self, media: Any) -> None:
        try:
            track, audio = media.get("track", "inbound"), base64.b64decode(media["payload"], validate=True)
        except (AttributeError, KeyError, TypeError, ValueError):
            raise Refusal("malformed", "Twilio's media event needs a `media.payload` in base64") from None
        if track not in TRACKS:
            raise Refusal("malformed", "a track must be inbound or outbound")
        if track not in self._tracks:
            details = {"protocol": "twilio", "track": track, "start": self._start}
            form = {"encoding": "ulaw", "input_rate": NARROW_RATE, "rate": self._rate}
            self._tracks[track] = self._client.open(details, None, **form)
        await self._tracks[track].feed(audio)
