"""Asks the beacon's relays for a round. None is trusted: an answer counts only if its signature verifies."""

from base64 import b64encode
from urllib.parse import unquote_to_bytes, urlsplit

import msgspec
from msgspec import Struct

from fairdraw.errors import BeaconUnavailable, InvalidRequest, Remedy, SetupError
from fairdraw.events.addresses import AddressPolicy, Target, parse_target
from fairdraw.rules import beacon

RELAYS_MAX = 10
REQUEST_S_MAX = 5.0

# Shown to operators as a place to copy a signature from. It is never contacted unless it is configured.
PUBLIC_RELAY = "https://api.drand.sh"


class WrongAnswer(Exception):
    """Text that is not a round's answer. Its message is never in the relay's own words."""


class _Answer(Struct):
    signature: str
    round: int | None = None


def path_of(round: int) -> str:
    return f"/{beacon.CHAIN}/public/{round}"


def public_address(round: int) -> str:
    return PUBLIC_RELAY + path_of(round)


def signature_in(text: bytes, round: int) -> str:
    """The signature that a relay's answer gives for this round. It is yet to be verified."""
    try:
        answer = msgspec.json.decode(text, type=_Answer)
    except (ValueError, msgspec.DecodeError, RecursionError):
        raise WrongAnswer("is not JSON with a `signature`") from None
    if answer.round not in (None, round):
        raise WrongAnswer(f"is for round {answer.round!s:.20}, not {round}")
    return answer.signature


class _Relay:
    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        credentials, _, authority = parts.netloc.rpartition("@")
        self._base = parse_target(parts._replace(netloc=authority).geturl())
        self._headers = {"user-agent": "fairdraw", "accept": "application/json"}
        if credentials:
            user, _, password = map(unquote_to_bytes, credentials.partition(":"))
            self._headers["authorization"] = "Basic " + b64encode(user + b":" + password).decode()
        # A password with a raw / ? or # would pass for the host, and so be shown.
        if "@" in parts.path + parts.query + parts.fragment:
            raise ValueError
        self.name = authority  # the rest of a URL may hold a secret

    def signature_of(self, round: int, policy: AddressPolicy, timeout_s: float) -> str:
        from fairdraw.events.http_client import HttpClient, NoAnswer  # slow to import, and often unused

        status, body = HttpClient(self._target(round), policy, timeout_s).get(self._headers)
        if 300 <= status < 400:
            raise NoAnswer(f"answered {status}, and redirects are not followed")
        if status != 200:
            raise NoAnswer(f"answered {status}")
        signature = signature_in(body, round).lower()
        if not beacon.is_signature_of(round, signature):
            raise WrongAnswer("has a signature that does not verify")
        return signature

    def _target(self, round: int) -> Target:
        folder, mark, query = self._base.path.partition("?")
        folder = folder.rstrip("/").removesuffix(f"/{beacon.CHAIN}")
        return msgspec.structs.replace(self._base, path=folder + path_of(round) + mark + query)


class Relays:
    """The relays of FAIRDRAW_BEACON_URLS. They are the installation's own setting, so they may be on its network."""

    def __init__(self, urls: str, timeout_s: float = REQUEST_S_MAX) -> None:
        self._timeout_s = timeout_s
        self._policy = AddressPolicy(allow_private=True)
        self._relays = []
        for number, url in enumerate(urls.replace(",", " ").split(), 1):
            try:
                self._relays.append(_Relay(url))
            except (InvalidRequest, ValueError):
                raise SetupError(
                    f"FAIRDRAW_BEACON_URLS: entry {number} must look like https://[USER:PASSWORD@]HOST[:PORT][/PATH], "
                    "in ASCII; percent-encode the password, and put commas between entries"
                ) from None
        if len(self._relays) > RELAYS_MAX:
            raise SetupError(f"FAIRDRAW_BEACON_URLS: there are over {RELAYS_MAX} entries; remove some")

    def __bool__(self) -> bool:
        return bool(self._relays)

    def close(self) -> None:
        """Ask no further relay, also in a call that is under way, so that it cannot hold up a stop."""
        self._relays.clear()

    def signature_of(self, round: int) -> str:
        """The round's verified signature, from the first relay that serves it."""
        from fairdraw.events.http_client import NoAnswer

        if not self._relays:
            cause = "no relay is configured in FAIRDRAW_BEACON_URLS"
            raise BeaconUnavailable(cause, _paste_instead(round, "set it"), round=round)
        causes = []
        for relay in self._relays:
            try:
                return relay.signature_of(round, self._policy, self._timeout_s)
            except NoAnswer as fault:
                causes.append(f"{relay.name}: {fault}")
            except WrongAnswer as fault:
                causes.append(f"{relay.name}: its answer {fault}")
        cause = f"no relay served round {round} ({'; '.join(causes)})"
        raise BeaconUnavailable(cause, _paste_instead(round, "try again"), round=round)


def _paste_instead(round: int, first: str) -> Remedy:
    copy = f"{first}, or copy the answer at {public_address(round)}"
    return Remedy(
        cli=f"{copy} and give it as --signature",
        api=f"{copy} and send its `signature`",
        console=f"{copy} and paste it here",
    )
