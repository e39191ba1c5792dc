"""The key, and the stand-ins that follow from it."""

import os
from hashlib import blake2b, shake_256
from pathlib import Path

_KEY_BYTES = 32
_NONCE_BYTES = 16
_DIGEST_BYTES = 5
_DIGITS_AS_LETTERS = str.maketrans("0123456789", "ghjkmnpqrs")


def key_path() -> Path:
    """Where the key is kept: never in a recording, since those get shared.

    systemd sets `STATE_DIRECTORY`, which comes first.
    """
    if unit_state := os.environ.get("STATE_DIRECTORY"):
        return Path(unit_state.partition(":")[0], "redaction.key")
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111
    return Path(state, "lagscope", "redaction.key")


def lasting_key() -> bytes:
    """This user's key, made on first use. Raises OSError."""
    path = key_path()
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.urandom(4).hex()}")
        try:
            draft.touch(0o600, exist_ok=False)
            draft.write_bytes(os.urandom(_KEY_BYTES))
            os.link(draft, path)
        except FileExistsError:
            pass  # another lagscope was quicker
        finally:
            draft.unlink(missing_ok=True)
    key = path.read_bytes()
    if len(key) < _KEY_BYTES:
        raise OSError(0, f"it is shorter than {_KEY_BYTES} bytes")
    return blake2b(key).digest()


def any_key() -> bytes:
    """The user's key, or a throwaway one, with which stand-ins still agree within one dump."""
    try:
        return lasting_key()
    except OSError:
        return os.urandom(_KEY_BYTES)


class StandIns:
    def __init__(self, key: bytes) -> None:
        self._key = key

    def __call__(self, kind: str, text: str) -> str:
        """`dn-3f9a01c2e7`. Without the key, a guess cannot be checked against it."""
        if not text:
            return text
        spelling = text.casefold() if kind in ("dn", "host", "address") else text
        message = f"{kind}:{spelling}".encode(errors="surrogatepass")
        digest = blake2b(message, key=self._key, digest_size=_DIGEST_BYTES).hexdigest()
        # Shapes fold segments by their digits, so a stand-in must have digits only where the
        # original did.
        if kind == "id":
            return f"id-{int(digest, 16):013d}"
        return f"{kind}-{digest.translate(_DIGITS_AS_LETTERS) if kind == 'name' else digest}"

    def seal(self, data: bytes) -> str:
        """Encrypt data that has to be read back later, by the holder of the key only."""
        tag = self._tag(data)
        return (tag + self._masked(data, tag)).hex()

    def unseal(self, sealed: str) -> bytes | None:
        """None if it was sealed under another key."""
        whole = bytes.fromhex(sealed)
        tag = whole[:_NONCE_BYTES]
        data = self._masked(whole[_NONCE_BYTES:], tag)
        return data if self._tag(data) == tag else None

    def _tag(self, data: bytes) -> bytes:
        return blake2b(data, key=self._key, person=b"seal", digest_size=_NONCE_BYTES).digest()

    def _masked(self, data: bytes, nonce: bytes) -> bytes:
        stream = shake_256(self._key + nonce).digest(len(data))
        return bytes(one ^ other for one, other in zip(data, stream, strict=True))
