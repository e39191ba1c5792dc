"""Tallies, with their operations and shapes, without what is private in them."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from lagscope.model.inputs import ReadOptions
from lagscope.model.observations import OTHER_SHAPE, Cell, Operation, Source, Tally
from lagscope.outputs.redaction.kept import rebuilt
from lagscope.outputs.redaction.standins import StandIns
from lagscope.parsers.access.masks import Masks
from lagscope.parsers.access.redact import redact_line
from lagscope.parsers.databases import DATABASES
from lagscope.parsers.databases import redact as databases
from lagscope.parsers.protocol import LogContext

_Fields = dict[str, Any]
_KIND = re.compile(r"[A-Z_]{3,12}(?: |\Z)|")  # format 1 has shapes without one
_LDAP_REQUEST = re.compile(r"\S+ \w+=")
_FILTER = re.compile(r' filter="(\(.*\))"')
_FILTER_SHAPE = re.compile(r"(?:\((?:[&|!]|[\w;.:-]*[~<>]?=[?*]*)|[)…])+")


class OperationRedactor:
    def __init__(self, stand_in: StandIns) -> None:
        self._stand_in = lru_cache(4096)(stand_in)
        self._masks = Masks(self._stand_in)
        self._url = lru_cache(4096)(partial(_as_text, self._masks.url))
        self.names = lru_cache(4096)(self._masks.names)
        self.shape = lru_cache(4096)(self._shape)

    def tally(self, tally: Tally, source: Source) -> _Fields:
        told = {*tally.slowest, *tally.examples, *filter(None, [tally.first])}
        safe = {operation: self._operation(operation, source) for operation in told}
        return {
            "slowest": tuple(safe[each] for each in tally.slowest),
            "first": tally.first and safe[tally.first],
            "examples": tuple(safe[each] for each in tally.examples),
            "cells": tuple(rebuilt(cell, **self._keys(cell)) for cell in tally.cells),
        }

    def address(self, text: str) -> str:
        """It keeps its port, and is the same in a log's line as in the host's sockets."""
        return _as_text(self._masks.address, text)

    def path(self, text: str) -> str:
        return _as_text(self._masks.path, text)

    def _shape(self, shape: str) -> str:
        rest = _KIND.sub("", shape, 1)
        if shape == OTHER_SHAPE or _FILTER_SHAPE.fullmatch(rest):
            return shape
        is_path = rest.startswith("/")
        return shape.removesuffix(rest) + (self.path(rest) if is_path else self.names(rest))

    def _keys(self, counted: Cell | Operation) -> _Fields:
        return {
            "shape": counted.shape and self.shape(counted.shape),
            "backend": counted.backend and self.address(counted.backend),
            "failed_backend": counted.failed_backend and self.address(counted.failed_backend),
        }

    def _line(self, line: str, source: Source) -> str:
        if source.format in DATABASES:
            context = LogContext(source.origin, ReadOptions())
            return databases.redacted_line(line, context, self._stand_in)
        return redact_line(source.format, line, self._stand_in, source.declaration)

    def _operation(self, operation: Operation, source: Source) -> Operation:
        stand_in, connection, user = self._stand_in, operation.connection, operation.user
        line = self._line(operation.line, source)
        asked = operation.request_line and self._line(operation.request_line, source)
        target, request = self._request(operation, source, asked or line)
        return rebuilt(
            operation,
            line=line,
            request_line=asked,
            request=operation.request and request,
            target=operation.target and target,
            client=operation.client and stand_in("address", operation.client),
            connection=connection
            and (connection if connection.isdecimal() else stand_in("text", connection)),
            user=user and stand_in("dn" if "=" in user else "user", user),
            host=operation.host and stand_in("host", operation.host),
            notes=operation.notes and self.names(operation.notes),
            **self._keys(operation),
        )

    def _request(self, operation: Operation, source: Source, safe_line: str) -> tuple[str, str]:
        """Its target, and its request put together anew from parts that have been redacted."""
        kind, target, request = operation.kind, operation.target or "", operation.request or ""
        shape = self.shape(operation.shape or kind)
        if source.format in DATABASES:
            return self._stand_in("text", target), shape
        if target.startswith(("/", "*", "http://", "https://")) and not _LDAP_REQUEST.match(
            request
        ):
            url = self._url(request.partition(" ")[2])
            return self._url(target), f"{kind} {url}"
        target = self._stand_in("dn", target)
        if search := _FILTER.search(safe_line):
            return target, f'{kind} base="{target}" filter="{search[1]}"'
        if filter_shape := _KIND.sub("", shape, 1):
            return target, f'{kind} base="{target}" filter="{filter_shape}"'
        return target, kind if operation.target is None else f'{kind} dn="{target}"'


def _as_text(mask: Callable[[bytes], bytes], text: str) -> str:
    return mask(text.encode(errors="replace")).decode(errors="replace")
