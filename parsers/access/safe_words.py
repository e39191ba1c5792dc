"""Words that name nobody, and so may stay in a redacted path, statement or key.

No rule can tell `/users/alice` from `/users/search`. So a name is kept only if it is made of the
words that software in general uses. The list has no personal names, places or diagnoses.
"""

import re

# The last word of a label whose value is a measurement, and so is no identifier.
_MEASURES = frozenset(
    """
    byte duration elapsed entry entries etime latency len length micro milli millis ms msec nano
    nanos ns port rt sec second sent size time timestamp took ts uct uht urt us wait
    """.split()  # noqa: SIM905 - easier to read than a list
)
# These may also label a PIN or a sum of money, so only a small number is a measurement.
_COUNTS = frozenset(["code", "count", "level", "status", "total"])
_WORDS = frozenset(
    """
    about accept access account action active activity actuator add addr address admin agent alert
    alive amount analytic answer api app application apply approve archive article asp aspx asset
    attachment attr attribute audit auth authenticate author authorization authorize autocomplete
    avatar backend backup badge balance base basket batch billing bin blob blog board body book
    booking bookmark branch brand browse bucket build bulk bundle cache calendar call callback
    campaign cancel card cart catalog catalogue category cgi change channel chart chat check
    checkout cipher class client close cluster collection collscan column command comment company
    complete component config configuration confirm conn connect connection console contact content
    context control controller conversation cookie coupon create created css csv ctx current
    customer dashboard data database date db debug delivery deploy deployment description detail
    device diff discount doc document domain download draft edge edit email employee enabled
    encoding endpoint env error event export faq fast favicon favorite feature feed feedback field
    file filter find flag folder follow font form format forum forwarded friend function gallery
    gateway get gif graphql group gz header health healthz help history home hook host hostname htm
    html http https ico icon id image img import inbox info integration internal inventory invite
    invoice ip issue item ixscan job jpeg jpg js json jsp keyword known label language last latest
    lib library line link list live livez load local location log logger login logo logout lookup
    mail main manifest map me media member menu message meta metadata method metric min mobile model
    module monitor msg name namespace new next node note notification number oauth object offer open
    operation option organization org overview owner package page param partial password patch path
    payment pdf peak peer permission phone photo php pid ping plan platform player plugin png policy
    poll pool post preference preview price private product profile project property proto protocol
    proxy public publish purchase push put quantity query question queue quote rate rating read
    ready readyz real receipt received recent recommendation record redirect referer referrer
    refresh refund register remote remove render repo report repository req request res reset
    resource resp response rest result resumed review robot role room route rpc rss rule run sale
    save scan schedule schema scheme scope script search send server service session setting
    severity share shipment shipping shop sign signin signout signup site sitemap sku sleep slow
    slug socket sort source span ssl stat state static stock storage store stream style submit
    subscribe subscription suggest summary support svg sync system tag target task tcp team template
    tenant term test text theme thread thumbnail ticket title tls token tool top topic trace track
    transfer txt type ua unindexed unsubscribe updated upload upstream uid uri url usage user
    username uuid validate value vendor verify version video view warn warning watch web webhook
    webp websocket well widget wiki wishlist woff work worker workflow workspace wp write ws xml zip

    all alter analyze and any array as asc at avg begin between by case cast coalesce commit
    conflict copy cross deallocate declare default delete desc distinct do drop else end except
    exclusive execute exists explain fetch first for from full having if ilike in index inner
    insert int integer intersect interval into is join key left like limit lock locked lower max
    mode no not nothing now null of offset on only or order outer over partition pg prepare release
    replace returning right rollback row savepoint select set show skip start sum table then to
    transaction truncate union update upper using vacuum varchar when where with
    """.split()  # noqa: SIM905
).union(_MEASURES, _COUNTS)
_NAME = re.compile(r"[\w.{}:*?$-]{0,60}", re.ASCII)
_WORD = re.compile(r"[A-Z]?[a-z]+\d*|[A-Z]+(?![a-z])\d*|\d+")
_SHORT = re.compile(r"[a-z]|v\d\d?|p\d\d\d?|oauth2|woff2")


def is_safe_name(name: str) -> bool:
    """`order_items`, `getUser`, `v2` and `index.html` are. `alice` and `order-4711` are not."""
    return bool(_NAME.fullmatch(name)) and all(
        _SHORT.fullmatch(word) or _is_in(word, _WORDS) for word in _words_of(name)
    )


def is_measure(label: str, digits: int) -> bool:
    """Whether a number with this label is a time, a size or the like: `rt`, `bytes_sent`."""
    known = _MEASURES | _COUNTS if digits <= 3 else _MEASURES
    return is_safe_name(label) and any(_is_in(word, known) for word in _words_of(label)[-1:])


def _words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def _is_in(word: str, words: frozenset[str]) -> bool:
    singulars = word.removesuffix("s"), word.removesuffix("es"), re.sub("ies$", "y", word)
    return not words.isdisjoint((word, *singulars))
