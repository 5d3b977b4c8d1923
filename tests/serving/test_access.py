from ipaddress import ip_network

import pytest
from websockets.exceptions import InvalidStatus

from lit_bwe.errors import UserError
from lit_bwe.serving.access import Access
from lit_bwe.serving.refusals import Refusal

# From twilio-python's RequestValidator, for the auth token 12345 and TWILIO's URL without and with a final slash.
SIGNATURES = ["NtSV7H/FnbNLCDE7ovFTGOEETK4=", "dhPMxwYsddDvrDYe8E/bdJPzFXc="]
TWILIO = Access(twilio_token="12345", twilio_url="wss://calls.example/stream")
TOKEN = Access("sesame")
REBOUND = {"Host": "pages.example:8765", "Origin": "http://pages.example:8765"}


@pytest.mark.parametrize(
    ("access", "query", "headers", "status"),
    [
        (Access(), "", {}, 200),
        (Access(), "", {"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        (Access(), "", {"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        (Access(), "", {"Origin": "null"}, 403),
        (Access(), "", REBOUND, 403),
        (Access(), "", {"Host": "pages.example"}, 403),
        (Access(), "", {"Host": "["}, 400),
        (Access(no_auth=True), "", REBOUND, 403),
        (Access(no_auth=True), "", {"Host": "enhancer:8765"}, 200),
        (Access(origins=["https://app.example"]), "", {"Origin": "https://app.example"}, 200),
        (TOKEN, "", {}, 401),
        (TOKEN, "token=s%C3%A9same", {}, 401),
        (TOKEN, "token=sesame", {}, 200),
        (TOKEN, "token=sesame", {"Origin": "https://pages.example"}, 403),
        (TOKEN, "", {"Authorization": "Bearer sesame", "Host": "calls.example"}, 200),
        (TOKEN, "", {"Authorization": "Bearer s\xe9same"}, 401),
        (TWILIO, "token=", {}, 401),
        (TWILIO, "", {"X-Twilio-Signature": SIGNATURES[0].lower()}, 401),
        *((TWILIO, "", {"X-Twilio-Signature": one, "Host": "calls.example"}, 200) for one in SIGNATURES),
    ],
)
def test_who_is_let_in(serve, access, query, headers, status):
    served = serve(access=access)
    assert served.get(f"/metrics?{query}", headers)[0] == status
    assert served.get("/health", headers)[0] == 200


@pytest.mark.parametrize(("query", "headers", "status"), [("", {}, 401), ("token=sesame", {"Origin": "null"}, 403)])
def test_calls_have_the_same_guards(serve, query, headers, status):
    with pytest.raises(InvalidStatus, match=str(status)), serve(access=TOKEN).connect(query, headers):
        pass


def test_only_loopback_is_open_unasked():
    for host in ("127.0.0.1", "::1", "localhost"):
        Access().check_listening(host, audiosocket=True)
    for host in ("0.0.0.0", "::", "", "calls.example"):
        for access in (TOKEN, TWILIO, Access(no_auth=True)):
            access.check_listening(host, audiosocket=False)
        with pytest.raises(UserError, match="LIT_BWE_TOKEN"):
            Access().check_listening(host, audiosocket=False)
        with pytest.raises(UserError, match="--audiosocket-from"):
            TOKEN.check_listening(host, audiosocket=True)


def test_audiosocket_takes_only_the_named_addresses():
    access = Access("sesame", asterisks=[ip_network("192.0.2.0/30")])
    access.check_asterisk("192.0.2.1")
    with pytest.raises(Refusal, match="not allowed"):
        access.check_asterisk("192.0.2.9")
