import pytest

from lit_bwe import channels


@pytest.fixture(scope="session")
def call(speech):
    """Three seconds of speech through AMR at 4.75 kbit/s."""
    return channels.parse("amr-4.75")(speech)
