"""Command lines without their passwords, fit to be kept in a recording."""

import re
from collections.abc import Sequence

MASK = "***"
_SECRET_NAME = re.compile(
    r"passw|passphrase|pass$|pwd|pw$|secret|token|credential|authorization|cookie"
    r"|(api|access|private|license|account|encryption)[-_.]?key|(^|[-_.])(pin|auth|key)$",
    re.IGNORECASE,
)
_NAMES_A_PLACE = re.compile(r"(file|path|dir|stdin)$", re.IGNORECASE)
_NAMED_VALUE = re.compile(r"(?<![\w.-])([\w.-]+)[\"']?\s*[=:]\s*")
_URL_PASSWORD = re.compile(r"(://[^/:@\s]*:)[^\s/]*(?=@)")
_OPTION = re.compile(r"--?[A-Za-z][\w.-]*")
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\S)+""")
# One letter means a password only to certain programs.
_SHORT_OPTIONS = (
    (re.compile(r"ldap|dsconf|dsadm|dpconf|opend[sj]|unboundid|(mod|auth|search)rate"), "wW"),
    (re.compile(r"ldappasswd|slappasswd"), "sa"),
    (re.compile(r"ldappasswordmodify"), "cn"),
    (re.compile(r"mysql|mariadb|mongo|sshpass|\b7z"), "p"),
    (re.compile(r"redis-|valkey-"), "a"),
    (re.compile(r"\bcurl\b"), "uU"),
    (re.compile(r"(^|[ /])ab "), "AP"),
    (re.compile(r"\b(un)?zip\b|sqlcmd|ipmitool"), "P"),
)


def masked(arguments: Sequence[str]) -> list[str]:
    line = " ".join(arguments).lower()
    letters = "".join(letters for program, letters in _SHORT_OPTIONS if program.search(line))
    if "-D" in arguments:  # a bind DN, so some LDAP tool
        letters += "w"
    return _masked_words(arguments, letters, split=True)


def _masked_words(words: Sequence[str], letters: str, *, split: bool) -> list[str]:
    result = []
    secret_follows = False
    for word in words:
        if secret_follows and not word.startswith("--"):
            result.append(MASK)
            secret_follows = False
            continue
        is_short = len(word) > 1 and word[0] == "-" and word[1] in letters
        is_option = _OPTION.fullmatch(word) is not None
        secret_follows = word[2:] == "" if is_short else is_option and _is_secret(word)
        if is_short and word[2:]:
            result.append(word[:2] + MASK)
        elif split and " " in word and not _starts_with_secret(word):  # a script, or a title
            result.append(" ".join(_masked_words(_WORD.findall(word), letters, split=False)))
        else:
            result.append(_masked_value(word))
            # `password: x`, cut in two at the blank
            secret_follows |= result[-1] == word + MASK and not split
    return result


def _is_secret(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None and not _NAMES_A_PLACE.search(name)


def _starts_with_secret(word: str) -> bool:
    first = _NAMED_VALUE.match(word)
    return first is not None and _is_secret(first[1])


def _masked_value(word: str) -> str:
    word = _URL_PASSWORD.sub(rf"\1{MASK}", word)
    for named in _NAMED_VALUE.finditer(word):
        if _is_secret(named[1]):
            return word[: named.end()] + MASK
    return word
