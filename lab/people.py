"""The made-up directory that every LDAP server in the lab holds."""

import random
from pathlib import Path
from string import ascii_lowercase

SUFFIX = "dc=example,dc=com"
PEOPLE = f"ou=People,{SUFFIX}"
MANAGER = f"cn=Manager,{SUFFIX}"
PASSWORD = "password"


def person_dn(number: int) -> str:
    return f"uid=user.{number},{PEOPLE}"


def write_ldif(path: Path, entries: int) -> Path:
    chance = random.Random(0)
    names = ["".join(chance.choices(ascii_lowercase, k=7)).title() for _ in range(2000)]
    with path.open("w") as ldif:
        ldif.write(f"dn: {SUFFIX}\nobjectClass: domain\ndc: example\n\n")
        ldif.write(f"dn: {PEOPLE}\nobjectClass: organizationalUnit\nou: People\n\n")
        for number in range(entries):
            ldif.write(_person(number, *chance.sample(names, 4)))
    return path


def _person(number: int, given: str, family: str, street: str, town: str) -> str:
    return f"""\
dn: {person_dn(number)}
objectClass: inetOrgPerson
uid: user.{number}
cn: {given} {family}
givenName: {given}
sn: {family}
initials: {given[0]}{family[0]}
mail: user.{number}@example.com
employeeNumber: {number}
telephoneNumber: +1 555 {number:07}
mobile: +1 556 {number:07}
pager: +1 557 {number:07}
street: {number % 900} {street} Street
l: {town}
postalCode: {number:05}
postalAddress: {given} {family}${number % 900} {street} Street${town} {number:05}
description: A made-up person.

"""
