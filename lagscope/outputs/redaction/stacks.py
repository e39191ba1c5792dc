"""Thread dumps, with only the code of the JDK and of well-known open libraries named."""

import re

from lagscope.model.waits import ThreadDump
from lagscope.outputs.redaction.kept import rebuilt
from lagscope.outputs.redaction.standins import StandIns

# An application's own classes name its owner and its features. So do its compiled JSP pages.
_OPEN_CODE = re.compile(
    r"(?:java|javax|jakarta|jdk|sun|io\.netty|com\.(?:sun|mysql|sleepycat|unboundid|zaxxer)"
    r"|org\.(?:apache(?!\.jsp)|eclipse|forgerock|glassfish|hibernate|opends|postgresql"
    r"|springframework))\.[\w.$/<>]+(?: ?\([\w.@/:+ -]*\))?"
)
_THREAD = re.compile(r'"(.*)"')
_STATE = re.compile(r"\s+java\.lang\.Thread\.State: [A-Z_]+(?: \([a-z ]+\))?")
_FRAME_OR_LOCK = re.compile(r"(\tat )(.+)()|(\t- [a-z ()-]+<0x[\da-f]+> \(a )(.+)(\))")


def redacted_dump(dump: ThreadDump, address: str, stand_in: StandIns) -> ThreadDump:
    def code(name: str) -> str:
        return name if _OPEN_CODE.fullmatch(name) else stand_in("code", name)

    def line(text: str) -> str:
        if thread := _THREAD.match(text):
            return f'\n"{stand_in("thread", thread[1])}"\n'
        if found := _FRAME_OR_LOCK.fullmatch(text):
            before, name, after = (part for part in found.groups() if part is not None)
            return f"{before}{code(name)}{after}\n"
        return text + "\n" if _STATE.fullmatch(text) else ""

    return rebuilt(
        dump,
        address=address,
        lock=code(dump.lock),
        holder=stand_in("thread", dump.holder),
        holder_frame=code(dump.holder_frame),
        pile_ups=tuple(
            rebuilt(each, frame=code(each.frame), top_frame=code(each.top_frame))
            for each in dump.pile_ups
        ),
        text="".join(map(line, dump.text.splitlines())).lstrip(),
    )
