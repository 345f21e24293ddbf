"""Whether a reading's quality is good, in the words and codes of OPC DA and OPC UA.

The two disagree on 0, which is bad in DA and good in UA. It is good unless a source says `da`.
"""

import re

from collective_ai.runtime.settings.sources import QualityCodes

_DA_GOOD = range(0xC0, 0xDC)  # with any substatus, such as a local override, and limit bits
# A UA status has its severity in the top two bits, its subcode in the rest of the upper half, and
# flags in the lower half. Other systems' codes are small, so only these flags are taken for UA's.
_UA_GOOD = range(1 << 30)
_UA_GOOD_SUBCODES, _UA_GOOD_FLAGS = range(1 << 16, 1 << 30), range(0x400, 0x800)
_GOOD_WORD = re.compile(r"good|statusgood|(ok|true)\b")
# Telegraf writes a status as its description, and then its code in brackets.
_CODE = re.compile(r"(\d{1,10})|(?:.*\()?(0x[0-9a-f]{1,8})\)?", re.ASCII)
_KEYS_OF_A_STATUS = ("Code", "code", "value", "Symbol", "name")


def is_good(quality: object, codes: QualityCodes = "auto") -> bool:
    """Uncertain is not good. A reading that gives no quality is."""
    if quality is None or isinstance(quality, bool):
        return quality is not False
    if isinstance(quality, int | float):
        return quality % 1 == 0 and _is_good_code(int(quality), codes)
    if isinstance(quality, dict):  # UA's JSON leaves out the code of a good status.
        given = next((quality[key] for key in _KEYS_OF_A_STATUS if key in quality), None)
        return not quality if given is None or type(given) is dict else is_good(given, codes)
    text = str(quality).lower()
    if _GOOD_WORD.match(text):
        return True
    code = _CODE.fullmatch(text)
    return code is not None and _is_good_code(int(code[1]) if code[1] else int(code[2], 16), codes)


def _is_good_code(code: int, codes: QualityCodes) -> bool:
    if codes == "auto":
        return code == 0 or code in _DA_GOOD or code in _UA_GOOD_SUBCODES or code in _UA_GOOD_FLAGS
    return code in (_DA_GOOD if codes == "da" else _UA_GOOD)
