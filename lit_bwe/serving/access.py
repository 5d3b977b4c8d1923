"""Who may use the server."""

import base64
import hmac
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from ipaddress import IPv4Network, IPv6Network, ip_address
from urllib.parse import urlsplit

from lit_bwe.errors import UserError
from lit_bwe.serving.refusals import Refusal


@dataclass(frozen=True)
class Access:
    token: str = field(default="", repr=False)
    twilio_token: str = field(default="", repr=False)
    twilio_url: str = ""
    origins: Sequence[str] = ()
    asterisks: Sequence[IPv4Network | IPv6Network] = ()
    no_auth: bool = False

    @property
    def guarded(self) -> bool:
        return bool(self.token or self.twilio_url)

    def check_listening(self, host: str, audiosocket: bool) -> None:
        if self.twilio_url and not self.twilio_token:
            raise UserError("--twilio-url needs your account's auth token in TWILIO_AUTH_TOKEN")
        if self.no_auth or host == "localhost" or _is_address(host) and ip_address(host).is_loopback:
            return
        if audiosocket and not self.asterisks:
            raise UserError("AudioSocket has no token, so name Asterisk's address with --audiosocket-from")
        if not self.guarded:
            raise UserError(f"other machines can reach {host!r}; set a token in LIT_BWE_TOKEN, or pass --no-auth")

    def check_request(self, headers: Mapping[str, str], token: str) -> None:
        """`token` is the query's, since a browser cannot set a header."""
        host, origin = headers.get("Host", ""), headers.get("Origin")
        name = urlsplit(f"//{host}").hostname or ""
        # A page can point its own name at this machine, and then it looks like the same origin.
        ours = self.guarded or name == "localhost" or _is_address(name)
        if not ours and not self.no_auth:
            raise Refusal("origin", "without a token, this server answers only to localhost or its address")
        # We serve no page, but some libraries send the server's own address as their origin.
        if origin is not None and origin not in self.origins and not (ours and urlsplit(origin).netloc == host):
            raise Refusal("origin", "pages from this origin are not allowed; see --allow-origin")
        if self.guarded and not (self._has_token(headers, token) or self._is_signed(headers)):
            raise Refusal("credentials", "the token or signature is missing or wrong")

    def check_asterisk(self, peer: str) -> None:
        address = ip_address(peer)
        if not (address.is_loopback or any(address in net for net in self.asterisks) or self._open_to_any_asterisk):
            raise Refusal("credentials", "this address is not allowed; see --audiosocket-from")

    @property
    def _open_to_any_asterisk(self) -> bool:
        return self.no_auth and not self.asterisks

    def _has_token(self, headers: Mapping[str, str], token: str) -> bool:
        scheme, _, bearer = headers.get("Authorization", "").partition(" ")
        return bool(self.token) and _same(bearer if scheme.lower() == "bearer" else token, self.token)

    def _is_signed(self, headers: Mapping[str, str]) -> bool:
        """Twilio signs the URL that it was given, at times with a slash added."""
        urls = (self.twilio_url, f"{self.twilio_url}/") if self.twilio_url else ()
        digests = (hmac.digest(self.twilio_token.encode(), url.encode(), "sha1") for url in urls)
        return any(_same(headers.get("X-Twilio-Signature", ""), base64.b64encode(one).decode()) for one in digests)


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="surrogateescape"), secret.encode(errors="surrogateescape"))


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True
